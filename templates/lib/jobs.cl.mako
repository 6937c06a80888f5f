## Without `finds_jobs`, only the type.
<%page args="finds_jobs=True"/>\
% if splits:
// What a work-group does: one block, over some rows of K. The last blocks are each cut along K
// into slices, whose sums go to `parts`. ${"The last of them" if last_gathers or strategy.gathers_itself else "Another kernel"} then adds those up and writes C.
typedef struct {
    Block block;
    int start, depth;  // its rows of a and b
    int part;  // which of the blocks in `parts` it writes, or -1 if it writes C
} Job;
  % if finds_jobs:

<%include file="count.cl.mako"/>
#define SLICES parts_view.batch[0]
#define SPLIT_BLOCKS parts_view.batch[1]
#define JOB_AT(index) job_at(index, c_view, b_view.rows, parts_view, slice_depth)

INLINE Job job_at(uint index, const View c_view, int depth, const View parts_view, int slice_depth) {
    const uint whole = count_blocks(c_view, BLOCK_M, BLOCK_N) - SPLIT_BLOCKS;
    Job job = {.start = 0, .depth = depth, .part = -1};
    if (index >= whole) {
        const uint block = (index - whole) % SPLIT_BLOCKS, slice = (index - whole) / SPLIT_BLOCKS;
        job.start = slice * slice_depth;
        job.depth = min(slice_depth, depth - job.start);
        job.part = block * SLICES + slice;
        index = whole + block;
    }
    job.block = block_at(index, c_view, BLOCK_M, BLOCK_N, BAND);
    return job;
}
    % if last_gathers:

<%include file="/nvidia/lib/last_slice.cl.mako"/>
    % endif
  % endif
% else:
// What a work-group does: one block, over all of K.
typedef struct {
    Block block;
    int start, depth;  // its rows of a and b
} Job;
  % if finds_jobs:

#define JOB_AT(index) {block_at(index, c_view, BLOCK_M, BLOCK_N, BAND), 0, b_view.rows}
  % endif
% endif
