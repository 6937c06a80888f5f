// How a kernel calls the model: see numbers.h, and Operands in work_group.h.
enum { F16, BF16, TF32, F32, F64, S32, S8, E4M3, E5M2 };
#define OPERANDS(...) (private ulong[]){__VA_ARGS__}
#define PLACE_OF(variable) (ulong)&(variable)
#define VALUE(T, value) PLACE_OF((T){(T)(value)})
ulong place_of_argument(int index);  // see launch.py

// A built-in matrix instruction: see rows.py.
#define CALL(function, a, b, c, is_modelled) ({ \
    _Static_assert(is_modelled, "the model has only the row's other arguments"); \
    __auto_type a_ = (a); __auto_type b_ = (b); __auto_type d_ = (c); \
    function(OPERANDS(PLACE_OF(d_), PLACE_OF(a_), PLACE_OF(b_))); \
    d_; })
#define __builtin_amdgcn_sched_barrier(mask)
#define amdgpu_waves_per_eu(waves)
