// A work-group whose work-items are fibres. Each wave runs as far ahead as it can before the next
// one starts, so a missing barrier gives a wrong answer on every run.
#pragma once
#include <algorithm>
#include <csetjmp>
#include <cstdint>
#include <cstring>
#include <functional>
#include <ucontext.h>
#include <vector>

constexpr int MOST_WORK_ITEMS = 1024, STACK_BYTES = 128 << 10;

// The addresses of an instruction's operands, in the order in which they are written.
struct Operands {
    void *const *places;
    template <class T> T &as(int index) const { return *static_cast<T *>(places[index]); }
};

struct Item {
    jmp_buf context;
    bool started = false, finished = false;
    std::function<bool()> awaited;
    Operands operands;  // of the wave-wide instruction at which it waits
};

struct Gate {
    int arrived = 0, opened = 0;
};

struct WorkGroup {
    int id, count, wave_size;
    std::vector<Item> items;
    std::vector<Gate> wave_gates;
    Gate gate;
    int running = 0;
    bool woke_a_wave = false;  // which may be favoured over the one that is running
    const char *fault = nullptr;
};

static WorkGroup group;
static std::function<void()> kernel;
static jmp_buf scheduler;
alignas(64) static char stacks[MOST_WORK_ITEMS][STACK_BYTES];

static Item &item() { return group.items[group.running]; }
static int wave() { return group.running / group.wave_size; }
static int lane() { return group.running % group.wave_size; }
static Operands operands_of(int lane) { return group.items[wave() * group.wave_size + lane].operands; }

static void check(bool holds, const char *fault) {
    if (holds) return;
    group.fault = fault;
    _longjmp(scheduler, 1);
}

static void wait_until(std::function<bool()> condition) {
    item().awaited = condition;
    if (!_setjmp(item().context)) _longjmp(scheduler, 1);
}

// The last of `count` work-items to arrive does `action`.
template <class Action> static void meet(Gate &gate, int count, Action action) {
    const int opened = gate.opened;
    if (++gate.arrived == count) {
        action();
        gate = {0, opened + 1};
    }
    wait_until([&gate, opened] { return gate.opened > opened; });
}

// An instruction that a whole wave executes together.
template <class Action> static void as_a_wave(Operands operands, Action action) {
    item().operands = operands;
    meet(group.wave_gates[wave()], group.wave_size, action);
}

static void live() {
    kernel();
    item().finished = true;
    _longjmp(scheduler, 1);
}

// Whether the work-item could run. swapcontext would make a system call at each switch.
static bool resume(int index) {
    group.running = index;
    if (group.fault || item().finished || (item().started && !item().awaited())) return false;
    if (_setjmp(scheduler)) return true;
    if (item().started) _longjmp(item().context, 1);
    item().started = true;
    ucontext_t start;
    getcontext(&start);
    start.uc_stack.ss_sp = stacks[index];
    start.uc_stack.ss_size = STACK_BYTES;
    makecontext(&start, live, 0);
    return setcontext(&start);
}

static bool run_wave(int wave) {
    const int first = wave * group.wave_size, end = std::min<int>(first + group.wave_size, group.items.size());
    bool ran = false;
    group.woke_a_wave = false;
    for (bool again = true; again && !group.woke_a_wave; ran |= again) {
        again = false;
        for (int index = first; index < end; index++) again |= resume(index);
    }
    return ran;
}

// Odd work-groups favour their last waves and even ones their first, to lose races both ways.
static void run_group(int id, int count, int work_items, int wave_size) {
    const int waves = (work_items + wave_size - 1) / wave_size;
    group = {id, count, wave_size, std::vector<Item>(work_items), std::vector<Gate>(waves)};
    for (int turn = 0; turn < waves;) turn = run_wave(id % 2 ? waves - 1 - turn : turn) ? 0 : turn + 1;
    for (const Item &each : group.items)
        if (!each.finished && !group.fault) group.fault = "the work-group hangs";
}

extern "C" {
size_t get_local_id(unsigned) { return group.running; }
size_t get_group_id(unsigned) { return group.id; }
size_t get_num_groups(unsigned) { return group.count; }
size_t get_global_id(unsigned) { return group.id * group.items.size() + group.running; }
void barrier(unsigned) { meet(group.gate, group.items.size(), [] {}); }
}
