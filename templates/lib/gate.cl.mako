## For a kernel on one of the two branches of an emulated product: see clmatmul/plan/emulation/steps.py.
<%def name="parameters()">\
% if context.get("runs_if") is not None:
,
          global const int *verdict, const View verdict_view\
% endif
</%def>

<%def name="is_shut()">verdict[verdict_view.offset] != ${context["runs_if"]}</%def>

<%def name="check()">\
% if context.get("runs_if") is not None:
    if (${is_shut()}) return;  // the guard chose the other branch
% endif
</%def>
