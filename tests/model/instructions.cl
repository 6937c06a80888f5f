// How a kernel calls the model: see numbers.h, and Operands in work_group.h.
enum { F16, BF16, TF32, F32, F64, S32, S8, E4M3, E5M2 };
#define OPERANDS(...) (private ulong[]){__VA_ARGS__}
#define PLACE(variable) (ulong)&(variable)
#define VALUE(T, value) PLACE((T){(T)(value)})
ulong place_of_argument(int index);  // see launch.py

// AMD's built-ins. Compiling for real targets checks their names and types.
void amd_mfma(ulong *, int k, int type), amd_wmma(ulong *, int generation, int type);

#define CALL(function, a, b, c, ...) ({ \
    __auto_type a_ = (a); __auto_type b_ = (b); __auto_type d_ = (c); \
    function(OPERANDS(PLACE(d_), PLACE(a_), PLACE(b_)), __VA_ARGS__); \
    d_; })
#define __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, ...) CALL(amd_mfma, a, b, c, 16, F16)
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, ...) CALL(amd_mfma, a, b, c, 16, BF16)
#define __builtin_amdgcn_mfma_f32_16x16x8bf16(a, b, c, ...) CALL(amd_mfma, a, b, c, 8, BF16)
#define __builtin_amdgcn_mfma_f64_16x16x4f64(a, b, c, ...) CALL(amd_mfma, a, b, c, 4, F64)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c) CALL(amd_wmma, a, b, c, 3, F16)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, c) CALL(amd_wmma, a, b, c, 3, BF16)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c) CALL(amd_wmma, a, b, c, 4, F16)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(a, b, c) CALL(amd_wmma, a, b, c, 4, BF16)
#define __builtin_amdgcn_mfma_i32_16x16x16i8(a, b, c, ...) CALL(amd_mfma, a, b, c, 16, S8)
#define __builtin_amdgcn_mfma_i32_16x16x32_i8(a, b, c, ...) CALL(amd_mfma, a, b, c, 32, S8)
#define __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(a, b, c, ...) CALL(amd_mfma, a, b, c, 32, E4M3)
#define __builtin_amdgcn_mfma_f32_16x16x32_bf8_bf8(a, b, c, ...) CALL(amd_mfma, a, b, c, 32, E5M2)
#define __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(a, b, c) CALL(amd_wmma, a, b, c, 4, E4M3)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf8_bf8_w32_gfx12(a, b, c) CALL(amd_wmma, a, b, c, 4, E5M2)
#define SIGNED_AND_WRAPPING(generation, a_signed, a, b_signed, b, c, clamps) ({ \
    _Static_assert(a_signed && b_signed && !clamps, "the model has only signed bytes, and no clamp"); \
    CALL(amd_wmma, a, b, c, generation, S8); })
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(...) SIGNED_AND_WRAPPING(3, __VA_ARGS__)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(...) SIGNED_AND_WRAPPING(4, __VA_ARGS__)
#define __builtin_amdgcn_sched_barrier(mask)
#define amdgpu_waves_per_eu(waves)
