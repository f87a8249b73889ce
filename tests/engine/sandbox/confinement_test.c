/* The child as a process, and a parent whose child misbehaves. This program stands in for such children. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/sandbox/child/channel.h"
#include "engine/sandbox/child/confine.h"
#include "tests/support/suite.h"

enum {
    SURELY_UNUSED_DESCRIPTOR = 1024
};

static const struct sandbox_limits limits = {.cpu_ns = 60 * SECOND_NS,
                                             .wall_ns = 100 * SECOND_NS,
                                             .memory_bytes = 1 << 20,
                                             .output_bytes = 100,
                                             .fetches = 1};

/* ---- Stand-ins. The code's name says which. ---- */

static void confine(void)
{
    struct error error;
    if (sandbox_confine(&limits, &error))
        channel_break("%s", error.message);
}

static void report_inheritance(void)
{
    int others = 0;
    for (int descriptor = 0; descriptor < SURELY_UNUSED_DESCRIPTOR; descriptor++)
        if (descriptor != SANDBOX_CHANNEL && !(SANDBOX_IS_SANITIZED && descriptor == STDERR_FILENO))
            others += fcntl(descriptor, F_GETFD) >= 0;
    channel_break("%d other descriptors, %s environment", others, environ[0] ? "an" : "no");
}

static void make_system_call(const char *name)
{
    pid_t self = getpid();
    confine();
    if (strcmp(name, "open") == 0)
        (void)!open("/dev/null", O_RDONLY);
    else if (strcmp(name, "socket") == 0)
        (void)!socket(AF_UNIX, SOCK_STREAM, 0);
    else if (strcmp(name, "signal") == 0)
        (void)!kill(self, 0);
    else if (strcmp(name, "code") == 0)
        (void)!mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    channel_break("it was allowed");
}

static const struct lie {
    enum note_kind kind;
    const char *text;
    uint64_t size; /* if not the text's */
} lies[] = {
    {NOTE_RESULT, "[1,", 0},   {NOTE_RESULT, "[\n1]", 0},     {NOTE_RESULT, "\"\xff\"", 0},
    {NOTE_RESULT, " 1", 0},    {NOTE_RESULT, "", 0},          {NOTE_RESULT, "", 101},
    {NOTE_RAISED, "", 100000}, {NOTE_BROKEN, "", UINT64_MAX}, {NOTE_FETCH, "{}", 0},
    {NOTE_LOADED, "", 0},      {NOTE_CALL, "[]", 0},
};

static void tell(const struct lie *lie)
{
    channel_send(NOTE_CONFINED, spate_text(""), false);
    channel_send(NOTE_LOADED, spate_text(""), false);
    struct note_header header = {.kind = lie->kind, .size = lie->size ? lie->size : strlen(lie->text)};
    (void)!write(SANDBOX_CHANNEL, &header, sizeof header);
    (void)!write(SANDBOX_CHANNEL, lie->text, strlen(lie->text));
    for (;;)
        channel_receive();
}

/* glibc gives a constructor the arguments of `main`. */
static __attribute__((constructor)) void stand_in(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[1], "sandbox") != 0)
        return;
    channel_receive();
    char name[32];
    spate_string given = channel_receive().text;
    snprintf(name, sizeof name, "%.*s", SPATE_STRING_ARGS(given));
    if (strcmp(name, "inheritance") == 0)
        report_inheritance();
    if (strncmp(name, "lie ", 4) == 0)
        tell(&lies[name[4] - 'a']);
    if (strcmp(name, "deaf") != 0)
        make_system_call(name);
    channel_send(NOTE_CONFINED, spate_text(""), false);
    for (;;)
        pause();
}

/* ---- Tests ---- */

static struct sandbox *start(const char *name)
{
    struct sandbox *sandbox;
    struct error error;
    ASSERT_OK(sandbox_start(name, spate_text(""), &limits, &sandbox, &error), &error);
    return sandbox;
}

static void expect_break(const char *name, const char *reason)
{
    struct sandbox *sandbox = start(name);
    sandbox_call(sandbox, spate_text("[]"));
    spate_string text;
    enum sandbox_event event;
    while ((event = sandbox_step(sandbox, &text)) == SANDBOX_BUSY)
        sandbox_wait(sandbox, NEVER_NS);
    ASSERT_THAT(event == SANDBOX_BROKEN, "%s gave %.*s", name, SPATE_STRING_ARGS(text));
    ASSERT_CONTAINS(text.data, reason);
    sandbox_free(sandbox);
}

START_TEST(the_child_inherits_only_its_channel)
{
    int inheritable = open("/dev/null", O_RDONLY);
    ck_assert_int_ge(inheritable, 0);
    ck_assert_ptr_nonnull(environ[0]);
    expect_break("inheritance", "0 other descriptors, no environment");
    close(inheritable);
}
END_TEST

START_TEST(the_filter_ends_a_child_that_reaches_outside)
{
    static const char *const names[] = {"open", "socket", "signal", "code"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        expect_break(names[i], "the sandbox made a system call that is forbidden");
    expect_break("nothing", "it was allowed");
}
END_TEST

START_TEST(the_parent_believes_nothing)
{
    for (size_t i = 0; i < COUNT_OF(lies); i++) {
        char name[32];
        snprintf(name, sizeof name, "lie %c", (char)('a' + i));
        expect_break(name, "the sandbox sent something that it should not have");
    }
}
END_TEST

static struct sandbox *start_deaf(void)
{
    struct sandbox *sandbox = start("deaf");
    spate_string text;
    while (sandbox_step(sandbox, &text) == SANDBOX_BUSY && !sandbox_has_started(sandbox))
        sandbox_wait(sandbox, NEVER_NS);
    return sandbox;
}

static bool has_children(void)
{
    siginfo_t child;
    return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 || errno != ECHILD;
}

START_TEST(freeing_leaves_no_zombie)
{
    struct sandbox *sandbox = start_deaf();
    ck_assert(has_children());
    sandbox_free(sandbox);
    while (has_children())
        poll(NULL, 0, 1);
}
END_TEST

static void *start_silent(void *unused)
{
    (void)unused;
    return start("nothing");
}

START_TEST(the_child_outlives_the_thread_that_started_it)
{
    pthread_t thread;
    void *sandbox;
    ck_assert_int_eq(pthread_create(&thread, NULL, start_silent, NULL), 0);
    pthread_join(thread, &sandbox);
    spate_string text;
    while (sandbox_step(sandbox, &text) == SANDBOX_BUSY)
        sandbox_wait(sandbox, NEVER_NS);
    ASSERT_CONTAINS(text.data, "it was allowed");
    sandbox_free(sandbox);
}
END_TEST

START_TEST(the_child_dies_with_its_parent)
{
    ck_assert_int_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    if (fork() == 0)
        _exit(sandbox_has_started(start_deaf()) ? 0 : 1);
    int status, exited = 0, killed = 0;
    while (wait(&status) > 0) {
        exited += status == 0;
        killed += WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    }
    ck_assert_int_eq(exited, 1);
    ck_assert_int_eq(killed, 1);
}
END_TEST

TEST_SUITE("sandbox confinement", the_child_inherits_only_its_channel,
           the_filter_ends_a_child_that_reaches_outside, the_parent_believes_nothing,
           freeing_leaves_no_zombie, the_child_outlives_the_thread_that_started_it,
           the_child_dies_with_its_parent)
