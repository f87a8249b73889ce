#include "operators/shell/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STANDARD_COUNT = STDERR_FILENO + 1
};

void subprocess_close(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static void close_pipes(struct subprocess *process)
{
    subprocess_close(&process->input);
    subprocess_close(&process->output);
    subprocess_close(&process->errors);
    subprocess_close(&process->lifeline[0]);
    subprocess_close(&process->lifeline[1]);
}

static int open_pipe(int *ours, int *theirs, bool we_write)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    *ours = ends[we_write];
    *theirs = ends[!we_write];
    return fcntl(*ours, F_SETFL, O_NONBLOCK);
}

static int spawn(pid_t *pid, const char *const *words, const char *folder, const int *standard)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

    posix_spawn_file_actions_init(&actions);
    int problem = posix_spawn_file_actions_addchdir_np(&actions, folder);
    for (int i = 0; i < STANDARD_COUNT && !problem; i++)
        problem = posix_spawn_file_actions_adddup2(&actions, standard[i], i);
    if (!problem)
        problem = posix_spawn_file_actions_addclosefrom_np(&actions, STANDARD_COUNT);
    if (!problem)
        problem = posix_spawnp(pid, words[0], &actions, &attributes, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

/* We hold both ends of a pipe that is never used. When one closes, as at our death, the kernel signals the
 * owner of the other. Unlike PR_SET_PDEATHSIG, that also reaches the children of a wrapper script. */
static int tie_lifeline(const struct subprocess *process)
{
    for (size_t i = 0; i < COUNT_OF(process->lifeline); i++) {
        int end = process->lifeline[i];
        if (fcntl(end, F_SETOWN, -process->pid) != 0 || fcntl(end, F_SETSIG, SIGKILL) != 0 ||
            fcntl(end, F_SETFL, O_ASYNC) != 0)
            return errno;
    }
    return 0;
}

int subprocess_start(struct subprocess *process, const char *const *words, const char *folder)
{
    *process = (struct subprocess){.input = -1, .output = -1, .errors = -1, .lifeline = {-1, -1}};
    int theirs[STANDARD_COUNT] = {-1, -1, -1};
    bool has_pipes = open_pipe(&process->input, &theirs[STDIN_FILENO], true) == 0 &&
                     open_pipe(&process->output, &theirs[STDOUT_FILENO], false) == 0 &&
                     open_pipe(&process->errors, &theirs[STDERR_FILENO], false) == 0 &&
                     pipe2(process->lifeline, O_CLOEXEC) == 0;
    int problem = has_pipes ? spawn(&process->pid, words, folder, theirs) : errno;
    for (int i = 0; i < STANDARD_COUNT; i++)
        subprocess_close(&theirs[i]);
    if (problem) {
        process->pid = 0;
        close_pipes(process);
    } else if ((problem = tie_lifeline(process))) {
        subprocess_end(process);
    }
    return problem;
}

bool subprocess_has_exited(const struct subprocess *process)
{
    siginfo_t exited = {0};
    return waitid(P_PID, (id_t)process->pid, &exited, WEXITED | WNOHANG | WNOWAIT) != 0 || exited.si_pid != 0;
}

int subprocess_end(struct subprocess *process)
{
    int status = 0;
    if (!process->pid)
        return status;
    kill(-process->pid, SIGKILL); /* before it is reaped, while its number cannot be reused */
    close_pipes(process);
    while (waitpid(process->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    process->pid = 0;
    return status;
}
