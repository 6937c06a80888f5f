## How nvidia/wgmma.cl.mako writes C through the copy engine.
<% result_pair, pair = stored(c_dtype, 2), stored(precision.sums, 2) %>\
<% in_squares = strategy.is_turned and c_dtype.size == 2 %>\
// The copy engine moves C in boxes: one line of each row of a strip.
#define BOX_BYTES (STRIP_ROWS * LINE_BYTES)
#define BOXES_KEPT ${strategy.boxes_kept(c_dtype)}  // in a patch
% if strategy.is_turned:
#define SQUARE_SUMS (STRIP_ROWS * STRIP_ROWS / WAVE)  // for each lane
#define BOXES_IN_STRIP ${strategy.boxes_in_strip(c_dtype)}  // the last may be missing
  % if in_squares:
#define BOX_DOWN(wave, part) (((part) * WARPGROUP + (wave) % WARPGROUP) * STRIP_ROWS)
#define BOX_COL(wave, part) WARPGROUP_COL(wave)
  % else:
// A warpgroup's four boxes lie two by two.
#define BOX_DOWN(wave, part) (((part) * 2 + (wave) % WARPGROUP / 2) * STRIP_ROWS)
#define BOX_COL(wave, part) (WARPGROUP_COL(wave) + (wave) % 2 * 2 * STRIP_ROWS)
  % endif
#define BOX_ROW(wave, part) (WARPGROUP_ROW(wave) + BOX_DOWN(wave, part))
% else:
#define RESULT_BYTES ${c_dtype.size}
#define RESULT_LINE (LINE_BYTES / RESULT_BYTES)
#define BOX_SUMS (STRIP_ROWS * RESULT_LINE / WAVE)  // for each lane
#define BOXES_IN_STRIP (WAVE_N / RESULT_LINE)
#define BOX_ROW(wave, part) STRIP_ROW(wave)
#define BOX_COL(wave, part) (STRIP_COL(wave) + (part) * RESULT_LINE)
% endif

// What lies outside the matrix is left out.
INLINE void store_box(local const uchar *from, global const uchar *map, int along, int line,
                      int matrix) {
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%2, %3, %4}], [%0];"
        :: "r"(SHARED(from)), "l"(map), "r"(along), "r"(line), "r"(matrix) : "memory");
}

INLINE void commit_stores(void) {
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}
% for name, pending in [("wait_for_oldest_store", "BOXES_KEPT - 1"), ("wait_for_all_stores", 0)]:

// Only until the copy engine has read local memory.
INLINE void ${name}(void) {
    asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(${pending}) : "memory");
}
% endfor

% if in_squares:
// 16 x 16 elements of C, to and from local memory, transposed on the way. They are four matrices of
// 8 x 8, and lanes 8i to 8i + 7 give the rows of matrix i.
INLINE void put_square(local uchar *row, const uint words[4]) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
        :: "r"(SHARED(row)),
        "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
}

INLINE void get_square(uint words[4], local const uchar *row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
        : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
        : "r"(SHARED(row)) : "memory");
}

% endif
% if strategy.is_turned:
// A strip has a share of several of its warpgroup's boxes, so those waves work in step.
INLINE void sync_box_writers(uint wave) {
    asm volatile("bar.sync %0, %1;" :: "r"(1 + wave / WARPGROUP), "n"(WARPGROUP * WAVE) : "memory");
}
% else:
#define sync_box_writers(wave) sync_wave()
% endif

% if c_dtype.encoding:
INLINE uint as_word(${pair} pair) {
    uint bits;
    asm("cvt.rn.${c_dtype.ptx}x2.${precision.sums.ptx} %0, %1, %2;" : "=r"(bits) : "f"(pair.y), "f"(pair.x));
    return bits;
}

% endif
% if in_squares or not strategy.is_turned:
INLINE ${pair} widened(${result_pair} pair) {
    return (${pair})(${convert(c_dtype, precision.sums, 1, "pair.x")}, ${convert(c_dtype, precision.sums, 1, "pair.y")});
}
% endif
% if not strategy.is_turned:

// Two neighbouring elements of C, to local memory.
INLINE void put_pair(local uchar *to, ${pair} pair) {
  % if c_dtype.encoding:
    *(local uint *)to = as_word(pair);
  % elif precision.has_remainders:
    *(local ushort *)to = pair.x + 256 * pair.y;
  % else:
    *(local ${pair} *)to = pair;
  % endif
}
% endif

// Writes a strip the fast way: the wave lays it out in boxes, and leaves those to the copy engine.
// `row` and `col` are the block's corner.
INLINE void store_strip(global const uchar *map, int row, int col, int matrix,
                        const real sum[STRIP_SUMS], Ring *ring, local uchar *patch,
                        uint wave, uint lane, real alpha, real beta) {
    #pragma unroll
    for (int part = 0; part < BOXES_IN_STRIP; part++) {
        local uchar *box = patch + part % BOXES_KEPT * BOX_BYTES;
        local const uchar *old_box = ring->slab + wave * BOX_BYTES;
        if (beta != 0) await(ring->full, ring);
        const real scale = unless_stalled(ring, alpha);
        if (lane == 0) wait_for_oldest_store();
        sync_box_writers(wave);
% if in_squares:
        const int own = wave % WARPGROUP;
        const uint place = (lane / 16 * 8 + lane % 8) * LINE_BYTES
            + (2 * own + lane / 8 % 2 ^ lane % 8) * PIECE_BYTES;
        #pragma unroll
        for (int other = 0; other < WARPGROUP; other++) {
            const int first = (part * WARPGROUP + other) * SQUARE_SUMS;
            if (first >= STRIP_SUMS) break;
            uint words[4] = {0};
            if (beta != 0) get_square(words, old_box + (other - own) * BOX_BYTES + place);
            #pragma unroll
            for (int i = 0; i < 4; i++) {
                ${pair} pair = (${pair})(sum[first + 2 * i], sum[first + 2 * i + 1]);
                EPILOGUE(${pair}, pair, widened(as_${result_pair}(words[i])), scale, beta);
                words[i] = as_word(pair);
            }
            put_square(box + (other - own) * PATCH_BYTES + place, words);
        }
% elif strategy.is_turned:
        #pragma unroll
        for (int i = 0; i < 2 * SQUARE_SUMS; i++) {
            if (part * 2 * SQUARE_SUMS + i >= STRIP_SUMS) break;
            const int own = wave % WARPGROUP, further = i / SQUARE_SUMS * 2 + own / 2 - own;
            const uint line = COL_OF_LANE(lane) + i % 2;  // of eight
            const uint across = own % 2 * STRIP_ROWS + ROW_OF_LANE(lane) + i % 4 / 2 * 8;
            const int place = (line + COL_OF_PAIR(i % SQUARE_SUMS)) * LINE_BYTES
                + (across * sizeof(result) ^ line * PIECE_BYTES);
            local const real *old = (local const real *)(old_box + further * BOX_BYTES + place);
            real value = sum[part * 2 * SQUARE_SUMS + i];
            EPILOGUE(real, value, *old, scale, beta);
            *(local real *)(box + further * PATCH_BYTES + place) = value;
        }
% else:
        #pragma unroll
        for (int i = 0; i < BOX_SUMS; i += 2) {
            const uint line = ROW_OF_LANE(lane) + ROW_OF_PAIR(i);
            const uint byte = (COL_OF_PAIR(i) + COL_OF_LANE(lane)) * sizeof(result);
            const uint place = line * LINE_BYTES + (byte ^ ROW_OF_LANE(lane) * PIECE_BYTES);
            ${pair} pair = (${pair})(sum[part * BOX_SUMS + i], sum[part * BOX_SUMS + i + 1]);
            EPILOGUE(${pair}, pair, widened(*(local const ${result_pair} *)(old_box + place)), scale, beta);
            put_pair(box + place, pair);
        }
% endif
        fence_for_engine();
        sync_box_writers(wave);
% if strategy.is_turned:
        if (lane == 0 && BOX_DOWN(wave, part) < WAVE_M)
% else:
        if (lane == 0)
% endif
            store_box(box, map, col + BOX_COL(wave, part), row + BOX_ROW(wave, part), matrix);
        if (lane == 0) commit_stores();
        if (beta != 0) {
            if (lane == 0) arrive(EMPTY(ring));
            advance(ring);
        }
    }
}
