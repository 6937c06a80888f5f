## For a kernel on one branch of an emulated product: see clmatmul/plan/emulation/verdicts.py.
<%! from clmatmul.plan.emulation.verdicts import Branch %>\
<%def name="parameters()">\
% if context.get("runs_if") is not None:
,
          global const int *verdict, const View verdict_view\
% endif
% if context.get("square"):
,
          global const int *marks, const View marks_view\
% endif
</%def>

<%def name="is_shut()"><% branch = context["runs_if"] %>verdict[verdict_view.offset] ${f"!= {branch:d}" if branch else f"== {Branch.FALL_BACK:d}"}</%def>

<%def name="check()">\
% if context.get("runs_if") is not None:
    if (${is_shut()}) return;  // the guard chose another branch
% endif
</%def>
