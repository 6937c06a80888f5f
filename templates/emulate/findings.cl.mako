// What the guard needs to know of an operand. Each is the worst over its lines that are not all
// zero. "Mean" is the geometric mean of a line's nonzero magnitudes, and "loss" is the most that
// an element loses for being small beside the others.
typedef float8 Findings;
#define UNFIT s0  // 1 if a line has NaN or infinity, or is too large or too small to be scaled
#define ZEROS s1  // in a line. Subnormal numbers count too.
#define PEAK s2  // log2(largest / mean)
#define TOTAL s3  // the sum of the magnitudes, over the mean
#define LOSS_OVER_MEAN s4
#define LOSS_OVER_LEAST s5  // the least nonzero magnitude
