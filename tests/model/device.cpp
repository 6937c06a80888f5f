// The model's entry point: runs a kernel's work-groups one after another.
#include "matrix.h"
#include "rows.h"  // launch.py writes it

#include "ampere.h"
#include "hopper.h"

// Returns the first fault, or null.
extern "C" const char *launch(void (*enter)(char *), Memory *given, int groups, int work_items, int wave_size) {
    memory = given;
    kernel = [=] { enter(memory->arguments.start); };
    for (int id = 0; id < groups; id++) {
        reset_local_memory(work_items);
        copies.assign(work_items, {});
        hopper = {};
        run_group(id, groups, work_items, wave_size);
        if (group.fault) return group.fault;
        if (!hopper.registers_add_up()) return "registers are borrowed that nobody lends";
        const auto is_idle = [](const Pending &each) { return each.operations.empty(); };
        if (!hopper.idle() || !std::all_of(copies.begin(), copies.end(), is_idle))
            return "the work-group ends while a copy or a multiply is in flight";
    }
    return nullptr;
}
