#include "worker/supervisor/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "worker/runner/runner.h"

enum {
    DESCRIPTOR_COUNT = RUNNER_CONTROL_DESCRIPTOR + 1,
    CANNOT_EXECUTE = 127
};

static const char SELF[] = "/proc/self/exe";

/* The real path gives the runner its name in `ps`. But once an upgrade has replaced that file, only the link
 * still leads to the worker's own release. */
static const char *find_executable(char path[PATH_MAX])
{
    struct stat running, named;
    ssize_t size = readlink(SELF, path, PATH_MAX - 1);
    path[MAX_OF(size, 0)] = '\0';
    bool is_replaced = stat(SELF, &running) != 0 || stat(path, &named) != 0 ||
                       running.st_dev != named.st_dev || running.st_ino != named.st_ino;
    return is_replaced ? SELF : path;
}

/* Other threads may have held locks at the fork, so this makes only system calls. */
static _Noreturn void become_runner(const char *executable, pid_t parent, int descriptors[DESCRIPTOR_COUNT])
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent || setsid() < 0)
        _exit(CANNOT_EXECUTE);
    for (int i = 0; i < DESCRIPTOR_COUNT; i++) /* out of each other's way first */
        descriptors[i] = fcntl(descriptors[i], F_DUPFD_CLOEXEC, DESCRIPTOR_COUNT);
    for (int i = 0; i < DESCRIPTOR_COUNT; i++)
        if (dup2(descriptors[i], i) < 0)
            _exit(CANNOT_EXECUTE);

    for (int number = 1; number < SIGRTMIN; number++)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execv(executable, (char *[]){"spate", "runner", NULL});
    _exit(CANNOT_EXECUTE);
}

static pid_t fork_runner(int descriptors[DESCRIPTOR_COUNT])
{
    char path[PATH_MAX];
    const char *executable = find_executable(path);
    pid_t parent = getpid();
    sigset_t all, before; /* the worker's handlers must not run in the child */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        become_runner(executable, parent, descriptors);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

static void close_if_open(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

int process_start(int control, struct process *process, struct error *error)
{
    int output[2] = {-1, -1}, errors[2] = {-1, -1};
    int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    pid_t pid = -1;
    if (input >= 0 && pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0)
        pid = fork_runner((int[]){input, output[1], errors[1], control});
    int status = 0;
    if (pid < 0) {
        status = error_from_errno(error, "cannot start a process");
        close_if_open(output[0]);
        close_if_open(errors[0]);
    } else {
        *process = (struct process){pid, output[0], errors[0]};
    }
    close_if_open(input);
    close_if_open(output[1]);
    close_if_open(errors[1]);
    return status;
}

void process_kill(const struct process *process)
{
    kill(process->pid, SIGKILL);
}

bool process_reap(const struct process *process, int *status)
{
    siginfo_t exited = {0};
    if (waitid(P_PID, (id_t)process->pid, &exited, WEXITED | WNOHANG | WNOWAIT) != 0 || exited.si_pid == 0)
        return false;
    kill(-process->pid, SIGKILL); /* while the zombie still keeps the number from being reused */
    while (waitpid(process->pid, status, 0) < 0 && errno == EINTR)
        continue;
    return true;
}

char *process_describe_exit(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status) ? string_format("it exited with status %d", WEXITSTATUS(status)) : NULL;
    const char *name = sigabbrev_np(WTERMSIG(status));
    return name ? string_format("it was killed by SIG%s", name)
                : string_format("it was killed by signal %d", WTERMSIG(status));
}
