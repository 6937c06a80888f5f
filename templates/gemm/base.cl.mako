## What every multiply kernel starts with: its header, its types and its signature.
<%!
    def may_idle(context):
        """PoCL miscompiles a kernel with both a barrier and an early return: it writes past C."""
        return context.get("runs_if") is not None and context["strategy"].device.kind == "cpu"

    def mends(context):
        return context.get("square") and not context["precision"].emulates
%>\
<%namespace name="types" file="../lib/types.cl.mako"/>\
<%namespace name="gate" file="../lib/gate.cl.mako"/>\
<% unused = self.unused() %>\
<%block name="about"/>
// C = alpha * A * B + beta * C, where A is M x K and B is K x N.
//
// The kernel sees both operands with K running down their rows, so that the same code can read
// either. So `a` is A transposed, K x M. No data moves for this: the host only swaps two strides.
// If C is column-major, the host swaps A with B too, and asks for the transposed product.
//
//           M                 N                    N
//       +-------+        +---------+          +---------+
//     K |   a   |      K |    b    |   ->   M |    c    |    sum over k of a[k][m] * b[k][n]
//       +-------+        +---------+          +---------+
//
// Arguments
//   a, b         The operands, in ${" and ".join(map(str, dict.fromkeys(dtypes)))}.
//   c            The result, in ${c_dtype}. It does not overlap a or b.
% if splits:
//   parts        Room for the sums of the blocks whose K is split, in ${precision.sums}. It is dense:
//                split blocks x slices x BLOCK_M x BLOCK_N.
//   slice_depth  The rows of K in each slice but the last. A multiple of ${strategy.slab_depth}.
% endif
% if workspace:
//   workspace    ${workspace.nbytes} bytes for the kernel's own use.
% endif
% if precision.has_halves:
//   a_scales     For each row of A, the power of two that undoes its scaling.
//   b_scales     The same for each column of B.
% endif
${self.more_arguments()}\
% if context.get("runs_if") is not None:
//   verdict      The guard's: 0 to emulate, 1 to emulate and mend, 2 to fall back.
% endif
% if context.get("square"):
//   marks        ${"Whether each square of C is" if precision.emulates else "The numbers of the squares of C that are"} to be mended: computed natively.
% endif
//   NAME_view    The shape and strides of NAME. See `View` below.
% if not precision.has_remainders:
//   alpha, beta  The two factors, in ${precision.sums}. With beta 0, C is not read.
% endif
//
// This source assumes that
${assumption("a", "M", layouts[0], dtypes[0])}\
${assumption("b", "N", layouts[1], dtypes[1])}\
${assumption("c", "N", c_layout, c_dtype)}\
% if any(layouts):
// The host packs an operand that lies otherwise, or builds another source.
% endif

${types.declare([*dtypes, c_dtype, precision.sums, *(each.dtype.real for each in context.get("stagings", ()))])}
% if dtypes[0] is not dtypes[1]:
typedef ${stored(dtypes[0])} ${self.element("a")};  // an element of a
typedef ${stored(dtypes[1])} ${self.element("b")};  // ${"a byte" if dtypes[1].block > 1 else "an element"} of b
% elif "stored" not in unused:
typedef ${stored(dtypes[0])} stored;  // an element of a or b
% endif
typedef ${stored(c_dtype)} result;  // an element of c
typedef ${stored(precision.sums)} real;  // a sum

// A work-group of WORK_ITEMS computes a block of C, BLOCK_M by BLOCK_N.
#define BLOCK_M ${block_m}
#define BLOCK_N ${block_n}
#define WORK_ITEMS ${strategy.work_items}
% if "block_at" not in unused and not mends(context):
#define BAND ${strategy.band}  // see block_at
% endif

<%include file="../lib/view.cl.mako" args="unused=unused"/>
<%include file="../lib/epilogue.cl.mako" args="real=precision.sums, c_dtype=c_dtype, unused=unused"/>
% if precision.emulates:

<%include file="../lib/finish.cl.mako"/>
% endif
${next.body()}

<%def name="assumption(name, axis, layout, dtype)">\
% if layout is None:
//   ${name} has any strides, and is aligned to one element.
% elif dtype.block > 1:
//   ${name} lies in panels of ${layout.panel} columns. Its view counts weights: row_stride is ${layout.panel} and col_stride is K.
% elif layout.tiled:
//   ${name} is packed in panels of ${layout.panel} columns, one after another. A panel holds all its rows, with
//     no gaps: row_stride is ${layout.panel} and col_stride is K. The last panel is padded to its full width.
% elif layout.along_k:
//   ${name} is contiguous along K: row_stride is 1.
% else:
//   ${name} is contiguous along ${axis}: col_stride is 1.
  % if layout.panel > layout.vector:
//     Its rows are padded to whole panels: cols is a multiple of ${layout.panel}.
  % endif
% endif
% if layout and layout.image:
//     It lies in an image, ${layout.vector} elements to a texel. Its view still counts elements.
% elif layout and layout.vector > 1:
//     It is accessed ${layout.vector} elements at a time, so its buffer is aligned to ${layout.vector * dtype.size} bytes.
  % if not layout.tiled:
//     Its offset, its ${"rows" if layout.along_k else "cols"} and its other strides are multiples of ${layout.vector}.
  % endif
% endif
</%def>

## Of the types and functions that kernels share, those that this one does without.
<%def name="unused()"><% return set() %></%def>

<%def name="element(name)">stored${"_b" * (name == "b" and dtypes[0] is not dtypes[1])}</%def>

<%def name="operand(name)">global const ${self.element(name)} *restrict ${name}</%def>

## For a strategy with `own_arguments`: what the header says of them, and their declarations.
<%def name="more_arguments()"></%def>
<%def name="more_parameters()"><% return [] %></%def>

## The kernel's parameters, in a list for each line.
<%def name="parameters()"><%
    def viewed(pointer, name):
        return [f"{pointer}{name}", f"const View {name}_view"]

    lines = [[capture(self.operand, name), f"const View {name}_view"] for name in "ab"]
    lines.append(viewed("global result *restrict ", "c"))
    if splits:
        lines.append(viewed("global real *restrict ", "parts"))
    if workspace:
        lines.append(viewed("global uchar *", "workspace"))
    if not precision.has_remainders:
        lines.append(["const real alpha", "real beta" if mends(context) else "const real beta"] + ["const int slice_depth"] * splits)
    lines += self.more_parameters()
    if precision.has_halves:
        lines += (viewed("global const real *restrict ", f"{name}_scales") for name in "ab")
    return lines
%></%def>

<%def name="signature()">\
kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1)))
% if attribute := strategy.vendor.attribute(strategy.device, precision):
${attribute}
% endif
void gemm(${",\n".join(map(", ".join, self.parameters()))}${gate.parameters()})\
</%def>

## The first lines of a kernel that an emulated product can use.
<%def name="begin()">\
% if not may_idle(context):
${gate.check()}\
% endif
% if precision.has_remainders:
    const real alpha = 1, beta = 0;  // a later kernel applies the real ones
% endif
</%def>

<%def name="take_job()">\
% if mends(context):
<% height, width = context["square"] %>\
    // With a beta, emulation has left alpha x 0 + beta C in these squares: NaN if alpha is not finite.
    beta = beta != 0 && alpha - alpha == 0;

    // The marked squares come first, so that the work-groups with work are spread evenly.
    const int across = ${width} / BLOCK_N, blocks = ${height} / BLOCK_M * across;
    const int which = get_group_id(0) / blocks, inside = get_group_id(0) % blocks;
    verdict += verdict_view.offset;  // the count of the squares follows it
    const bool has_square = *verdict == ${int(context["runs_if"])} && which < verdict[1];
    Job job = {block_at(has_square ? marks[which] : 0, c_view, ${height}, ${width}, 1), 0, b_view.rows};
    const int top = job.block.row + inside / across * BLOCK_M;
    const int left = job.block.col + inside % across * BLOCK_N;
    const int is_idle = !has_square || top >= c_view.rows || left >= c_view.cols;
    if (!is_idle) job.block.row = top, job.block.col = left;
  % if may_idle(context):
    else job.depth = 1;  // for rows that are past C's end
  % else:
    else return;
  % endif
% elif may_idle(context):
    // If the guard chose another branch, this takes one step of K, for rows that are past C's end.
    const int is_idle = ${gate.is_shut()};
    Job job = JOB_AT(get_group_id(0));
    job.depth = is_idle ? 1 : job.depth;
% else:
    const Job job = JOB_AT(get_group_id(0));
% endif
</%def>

<%def name="gather_if_last()">\
    local int is_last;
    if (job.part >= 0
        && !add_slices((real *)sum, parts, job.part, SLICES, (global uint *)workspace, &is_last))
        return;
</%def>

<%def name="idle_rows()">${" + is_idle * c_view.rows" * may_idle(context)}</%def>
