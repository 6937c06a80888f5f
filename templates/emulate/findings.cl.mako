<%page args="lines"/>\
<%! from clmatmul.plan.emulation.schemes import MOST_LOSS %>\
// "Mean" is the geometric mean of a line's nonzero magnitudes. "Loss" is what an element loses for
// being small beside the others.
#define CUT_OFF ${float(cut_off).hex().replace(".0000000000000", "")}f  // the most loss of one scaled element
#define MOST_LOSS (${MOST_LOSS} * ${scheme.wide.roundoff.hex().replace(".0000000000000", "")}f)  // as a share of |A| @ |B|

// Of several lines: the worst of those that are not all zero.
typedef float8 Findings;
#define UNFIT s0  // 1 if a line has NaN or infinity, or is too large or too small to be scaled
#define ZEROS s1  // in a line. With a subnormal number, all its elements count.
#define PEAK s2  // log2(largest / mean)
#define TOTAL s3  // the sum of the magnitudes, over the mean
#define LOSS_OVER_MEAN s4
#define LOSS_OVER_LEAST s5  // the least nonzero magnitude
#define REST s6  // the steps of K from the first nonzero element on
#define END s7  // the step after the last

// Of one line, once it is scaled by 2^shift.
typedef struct {
    float share, lost;  // One is 0. The other bounds each element's share of loss, or all the losses.
    float largest, total, mean;
    int first, end, shift;
} Line;

// What each work-group of the survey leaves. Its view counts floats.
#define REPORT_LINES ${lines}
typedef struct {
    Findings worst;
    Line lines[REPORT_LINES];
} Report;
#define REPORTS(of, view, matrix) ((global Report *)((of) + start_of(view, matrix)))
