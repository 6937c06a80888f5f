<%! from clmatmul.results.tables.blocks import Block, Heading %>\
<%def name="table(block)">
<div class="table">
<table>
<caption>${block.title}</caption>
<thead><tr>\
% for column in block.columns:
<th class="${column.align}">${" ".join(column.heading).strip()}</th>\
% endfor
</tr></thead>
<% lines = block.lines; end = len(lines) - block.footer %>\
% for tag, part in ("tbody", lines[:end]), ("tfoot", lines[end:]):
<${tag}>
% for line in part:
<tr>\
% for column, cell in zip(block.columns, line):
<td class="${column.align}">${cell}</td>\
% endfor
</tr>
% endfor
</${tag}>
% endfor
</table>
</div>
% for text, mark in block.notes.items():
<p class="note">${mark} ${text}</p>
% endfor
</%def>\
<%def name="draw(parts)">
% for part in parts:
% if isinstance(part, Block):
${table(part)}
% elif isinstance(part, Heading):
<h3>${part.text}</h3>
% else:
<p>${part}</p>
% endif
% endfor
</%def>\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>clmatmul ${self.attr.TITLE}</title>
<style>
<%include file="page.css.mako"/>
</style>
</head>
<body>
<h1>clmatmul ${self.attr.TITLE}</h1>
${next.body()}\
<footer>Drawn by clmatmul ${version}.</footer>
</body>
</html>
