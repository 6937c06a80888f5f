<%!
    from clmatmul.explain import findings
    from clmatmul.results.runs import grouped

    TITLE = "explain"
%>\
<%inherit file="base.html.mako"/>\
<%def name="picture(each, site, hits)">
<%
    is_local, rules = site.space == "local", each.trace.counts.rules
    word = "bank" if is_local else rules.unit
%>\
<figure>
<div class="hits">
% for place in range(rules.banks) if is_local else hits:
<div class="${word}">
<b>${place}</b>
  % for lanes in hits.get(place, ()):
<span class="${"waits" if is_local and not loop.first else "served"}" title="lanes ${", ".join(map(str, lanes))}">${lanes[0]}${"+" * (len(lanes) > 1)}</span>
  % endfor
</div>
% endfor
</div>
<figcaption>
Each column is a ${word}, and each box is a lane of one wave. A + marks an address that lanes share.
% if is_local:
These lanes are served together, and each row takes one pass.
% else:
Each ${word} is moved whole: ${rules.unit_bytes} bytes.
% endif
</figcaption>
</figure>
</%def>\
<h2>Verdict</h2>
${self.draw(findings.verdict(found))}
% for alike in findings.by_source(found):
<% first, by_line = alike[0], grouped(((x, site) for x in alike for site in x.trace.counts.sites), lambda pair: pair[1].line) %>\
<h2>${first.name}, on ${", ".join(each.target for each in alike)}</h2>
${self.draw(findings.problems(alike))}
<p class="note">${findings.LEGEND}</p>
<div class="source">
  % for line, text in enumerate(first.code.rstrip().split("\n"), 1):
    % if first.is_shown(line):
<pre><i>${first.label(line)}</i>${text}</pre>
    % endif
    % for each, site in by_line.get(line, ()):
<% advice = each.advice.get(site) %>\
<div class="${"faulty" if advice else "counted"}">
<p>${each.target}, ${findings.what_it_does(site)}: ${each.cell(site)}. ${advice.text if advice else ""}</p>
      % if advice and advice.hits:
${picture(each, site, advice.hits)}
      % endif
</div>
    % endfor
  % endfor
</div>
% endfor
