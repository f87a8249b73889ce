/* The fortified longjmp refuses to change stacks. */
#undef _FORTIFY_SOURCE

#include "tests/support/simulation/fiber.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "engine/base/memory.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define ANNOUNCE_SWITCH(bottom, size) __sanitizer_start_switch_fiber(NULL, bottom, size)
#define CONFIRM_SWITCH(bottom, size) __sanitizer_finish_switch_fiber(NULL, bottom, size)
#else
#define ANNOUNCE_SWITCH(bottom, size) ((void)0)
#define CONFIRM_SWITCH(bottom, size) ((void)0)
#endif

enum {
    STACK_BYTES = 1 << 20
};

struct fiber {
    void (*function)(void *context);
    void *context;
    jmp_buf own, caller;
    void *stack;
    const void *caller_stack;
    size_t caller_stack_bytes;
    bool has_returned;
    struct fiber *next_spare;
};

/* A fiber is used again with its stack, and setcontext only starts it: both cost system calls. */
static struct fiber *spares;

/* makecontext passes only ints. */
static struct fiber *starting;

static void enter(void)
{
    struct fiber *fiber = starting;
    CONFIRM_SWITCH(&fiber->caller_stack, &fiber->caller_stack_bytes);
    for (;;) {
        fiber_yield(fiber);
        fiber->function(fiber->context);
        fiber->has_returned = true;
    }
}

static void add_spare(void)
{
    struct fiber *volatile fiber = spares = starting = memory_new(1, sizeof *fiber);
    fiber->stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (fiber->stack == MAP_FAILED)
        memory_exhausted(STACK_BYTES);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = STACK_BYTES};
    makecontext(&context, enter, 0);
    ANNOUNCE_SWITCH(fiber->stack, STACK_BYTES);
    if (!_setjmp(fiber->caller))
        setcontext(&context);
    CONFIRM_SWITCH(NULL, NULL);
}

struct fiber *fiber_new(void (*function)(void *context), void *context)
{
    if (!spares)
        add_spare();
    struct fiber *fiber = spares;
    spares = fiber->next_spare;
    fiber->function = function;
    fiber->context = context;
    fiber->has_returned = false;
    return fiber;
}

void fiber_free(struct fiber *fiber)
{
    fiber->next_spare = spares;
    spares = fiber;
}

void fiber_resume(struct fiber *fiber)
{
    assert(!fiber->has_returned);
    if (!_setjmp(fiber->caller)) {
        ANNOUNCE_SWITCH(fiber->stack, STACK_BYTES);
        _longjmp(fiber->own, 1);
    }
    CONFIRM_SWITCH(NULL, NULL);
}

void fiber_yield(struct fiber *fiber)
{
    if (!_setjmp(fiber->own)) {
        ANNOUNCE_SWITCH(fiber->caller_stack, fiber->caller_stack_bytes);
        _longjmp(fiber->caller, 1);
    }
    CONFIRM_SWITCH(&fiber->caller_stack, &fiber->caller_stack_bytes);
}

bool fiber_has_returned(const struct fiber *fiber)
{
    return fiber->has_returned;
}
