#include "engine/sandbox/process.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/sandbox/protocol.h"

static int keep_only_channel(posix_spawn_file_actions_t *actions, int channel)
{
    int problem = posix_spawn_file_actions_adddup2(actions, channel, SANDBOX_CHANNEL);
    if (!problem)
        problem = posix_spawn_file_actions_addclose(actions, STDOUT_FILENO);
    if (!problem && !SANDBOX_IS_SANITIZED) /* a sanitizer reports there */
        problem = posix_spawn_file_actions_addclose(actions, STDERR_FILENO);
    return problem ? problem : posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
}

/* The link leads to this very release, even inside a container or after an upgrade. Signals stay blocked, so
 * that Ctrl-C leaves the child to a parent that is finishing its work. */
static int spawn(pid_t *pid, int channel)
{
    posix_spawnattr_t attributes;
    sigset_t blocked;
    sigfillset(&blocked);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    char *words[] = {"spate", "sandbox", NULL}, *environment[] = {NULL};
    int problem = keep_only_channel(&actions, channel);
    if (!problem)
        problem = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, words, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

/* We hold both ends of a pipe that is never used. When one closes, as at our death, the kernel signals the
 * owner of the other. PR_SET_PDEATHSIG would strike as soon as the spawning thread ended. */
static int tie_lifeline(struct sandbox_process *process)
{
    if (pipe2(process->lifeline, O_CLOEXEC) != 0)
        return errno;
    for (size_t i = 0; i < COUNT_OF(process->lifeline); i++) {
        int end = process->lifeline[i];
        if (fcntl(end, F_SETOWN, process->pid) != 0 || fcntl(end, F_SETSIG, SIGKILL) != 0 ||
            fcntl(end, F_SETFL, O_ASYNC) != 0)
            return errno;
    }
    return 0;
}

static int start(struct sandbox_process *process)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    process->channel = ends[0];
    int problem = fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 ? spawn(&process->pid, ends[1]) : errno;
    close(ends[1]);
    if (!problem)
        problem = tie_lifeline(process);
    return problem ? problem : clock_getcpuclockid(process->pid, &process->cpu_clock);
}

int sandbox_process_start(struct sandbox_process *process, struct error *error)
{
    *process = (struct sandbox_process){.channel = -1, .lifeline = {-1, -1}};
    int problem = start(process);
    if (!problem)
        return 0;
    sandbox_process_end(process);
    errno = problem;
    return error_from_errno(error, "cannot start a sandbox");
}

static void *reap(void *pid)
{
    while (waitpid((pid_t)(intptr_t)pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return NULL;
}

/* Dying takes processor time, for which a child of low priority may have to wait. */
static void reap_in_background(pid_t pid)
{
    void *argument = (void *)(intptr_t)pid; // NOLINT(performance-no-int-to-ptr): never followed
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, reap, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (problem)
        reap(argument);
    else
        pthread_detach(thread);
}

void sandbox_process_end(struct sandbox_process *process)
{
    if (process->pid > 0) {
        kill(process->pid, SIGKILL);
        if (waitpid(process->pid, NULL, WNOHANG) == 0)
            reap_in_background(process->pid);
    }
    const int descriptors[] = {process->channel, process->lifeline[0], process->lifeline[1]};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    *process = (struct sandbox_process){.channel = -1, .lifeline = {-1, -1}};
}

int64_t sandbox_process_cpu_ns(const struct sandbox_process *process)
{
    struct timespec used = {0};
    clock_gettime(process->cpu_clock, &used);
    return used.tv_sec * SECOND_NS + used.tv_nsec;
}

int sandbox_process_fatal_signal(const struct sandbox_process *process)
{
    /* It may not call `close`, so it is in the last steps of exiting. The signal makes sure of that. */
    kill(process->pid, SIGKILL);
    siginfo_t end = {0};
    while (waitid(P_PID, (id_t)process->pid, &end, WEXITED | WNOWAIT) != 0 && errno == EINTR)
        continue;
    return end.si_code == CLD_EXITED ? 0 : end.si_status;
}
