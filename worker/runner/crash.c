#include "worker/runner/crash.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "engine/operator/chain.h"

enum {
    SIGNAL_STACK_BYTES = 64 << 10,
    MESSENGER_PATIENCE_SECONDS = 1
};

static const struct {
    int number;
    const char *name;
} fatal_signals[] = {{SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
                     {SIGILL, "SIGILL"},   {SIGABRT, "SIGABRT"}, {SIGTRAP, "SIGTRAP"}};

static struct sigaction earlier_actions[COUNT_OF(fatal_signals)];
static uv_async_t *_Atomic loop_messenger;
static atomic_flag is_claimed = ATOMIC_FLAG_INIT;
static atomic_bool has_message;
static char message[256];

/* All that follows is safe in a signal handler. */

static void append(const char *text)
{
    strncat(message, text, sizeof message - strlen(message) - 1);
}

static void announce(const char *operator_name, const char *signal_name)
{
    uv_async_t *messenger = loop_messenger;
    if (!atomic_flag_test_and_set(&is_claimed)) {
        append(messenger ? "operator '" : "spate: operator '");
        append(operator_name);
        append("' crashed with ");
        append(signal_name);
        has_message = true;
        if (!messenger) {
            append("\n");
            (void)!write(STDERR_FILENO, message, strlen(message));
            _exit(ERROR_FAILED);
        }
        uv_async_send(messenger);
    }
    sleep(MESSENGER_PATIENCE_SECONDS);
}

static void on_fatal_signal(int number)
{
    size_t index = 0;
    while (fatal_signals[index].number != number)
        index++;
    const char *operator_name = chain_running_operator();
    if (operator_name)
        announce(operator_name, fatal_signals[index].name);
    /* So that a core dump or a sanitizer's report still follows. */
    sigaction(number, &earlier_actions[index], NULL);
    raise(number);
}

void crash_watch_process(uv_async_t *messenger)
{
    static atomic_flag is_watching = ATOMIC_FLAG_INIT;
    loop_messenger = messenger;
    if (atomic_flag_test_and_set(&is_watching))
        return;
    struct sigaction action = {.sa_handler = on_fatal_signal, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i].number, &action, &earlier_actions[i]);
}

const char *crash_message(void)
{
    return has_message ? message : NULL;
}

void *crash_watch_thread(void)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && !(stack.ss_flags & SS_DISABLE))
        return NULL; /* a sanitizer has set one */
    stack = (stack_t){.ss_sp = memory_resize(NULL, 1, SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES};
    sigaltstack(&stack, NULL);
    return stack.ss_sp;
}

void crash_forget_thread(void *stack)
{
    if (stack)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    free(stack);
}
