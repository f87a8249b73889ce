#include "tests/support/simulation/fiber.h"

#include <sys/mman.h>
#include <ucontext.h>

#include "engine/base/memory.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define ANNOUNCE_SWITCH(bottom, size) __sanitizer_start_switch_fiber(NULL, bottom, size)
#define CONFIRM_SWITCH(bottom, size) __sanitizer_finish_switch_fiber(NULL, bottom, size)
#define FORGET_STACK(bottom, size) __asan_unpoison_memory_region(bottom, size)
#else
#define ANNOUNCE_SWITCH(bottom, size) ((void)0)
#define CONFIRM_SWITCH(bottom, size) ((void)0)
#define FORGET_STACK(bottom, size) ((void)0)
#endif

enum {
    STACK_BYTES = 1 << 20
};

struct fiber {
    void (*function)(void *context);
    void *context;
    ucontext_t own, caller;
    void *stack;
    const void *caller_stack;
    size_t caller_stack_bytes;
    bool has_returned;
};

/* makecontext passes only ints. */
static struct fiber *resumed;

/* The address sanitizer warns of swapcontext, but not of its two halves. */
static void switch_context(ucontext_t *from, const ucontext_t *to)
{
    volatile bool is_back = false;
    getcontext(from);
    if (!is_back) {
        is_back = true;
        setcontext(to);
    }
}

static void enter(void)
{
    struct fiber *fiber = resumed;
    CONFIRM_SWITCH(&fiber->caller_stack, &fiber->caller_stack_bytes);
    fiber->function(fiber->context);
    fiber->has_returned = true;
    fiber_yield(fiber);
}

struct fiber *fiber_new(void (*function)(void *context), void *context)
{
    struct fiber *volatile fiber = memory_new(1, sizeof *fiber);
    fiber->function = function;
    fiber->context = context;
    fiber->stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (fiber->stack == MAP_FAILED)
        memory_exhausted(STACK_BYTES);
    getcontext(&fiber->own);
    fiber->own.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = STACK_BYTES};
    makecontext(&fiber->own, enter, 0);
    return fiber;
}

void fiber_free(struct fiber *fiber)
{
    FORGET_STACK(fiber->stack, STACK_BYTES);
    munmap(fiber->stack, STACK_BYTES);
    free(fiber);
}

void fiber_resume(struct fiber *fiber)
{
    assert(!fiber->has_returned);
    resumed = fiber;
    ANNOUNCE_SWITCH(fiber->stack, STACK_BYTES);
    switch_context(&fiber->caller, &fiber->own);
    CONFIRM_SWITCH(NULL, NULL);
}

void fiber_yield(struct fiber *fiber)
{
    ANNOUNCE_SWITCH(fiber->caller_stack, fiber->caller_stack_bytes);
    switch_context(&fiber->own, &fiber->caller);
    CONFIRM_SWITCH(&fiber->caller_stack, &fiber->caller_stack_bytes);
}

bool fiber_has_returned(const struct fiber *fiber)
{
    return fiber->has_returned;
}
