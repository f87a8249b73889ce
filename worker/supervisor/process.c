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
    PROGRAM_DESCRIPTOR = RUNNER_CONTROL_DESCRIPTOR + 1,
    DESCRIPTOR_COUNT,
    CANNOT_EXECUTE = 127,
    SIGNAL_STATUS_BASE = 128 /* how shells and container tools pass on that their child was killed */
};

struct command {
    const char *file;
    char **words, **environment;
    int descriptors[DESCRIPTOR_COUNT]; /* the last may be -1 */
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

/* To a launcher SELF would mean its own program, so a replaced one reaches it as an open file. */
static int wrap_command(struct command *command, const struct launch *launch, struct arena *arena,
                        struct error *error)
{
    char *program = (char *)command->file;
    if (command->file == SELF) {
        if ((command->descriptors[PROGRAM_DESCRIPTOR] = open(SELF, O_PATH | O_CLOEXEC)) < 0)
            return error_from_errno(error, "cannot open %s", SELF);
        program = arena_format(arena, "/proc/self/fd/%d", PROGRAM_DESCRIPTOR);
    }
    command->file = launch->words[0];
    command->words = arena_new(arena, launch->word_count + 3, sizeof *command->words);
    char **end = mempcpy(command->words, launch->words, launch->word_count * sizeof *launch->words);
    end[0] = program;
    end[1] = "runner";
    return launch_environment(launch, program, arena, &command->environment, error);
}

/* Other threads may have held locks at the fork, so these two make only system calls. */
static void say_why_not(const char *file)
{
    const char *parts[] = {"cannot run ", file, ": ", strerrordesc_np(errno), "\n"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        (void)!write(STDERR_FILENO, parts[i], strlen(parts[i]));
}

static _Noreturn void become_runner(struct command *command, pid_t parent)
{
    int *descriptors = command->descriptors;
    int count = descriptors[PROGRAM_DESCRIPTOR] < 0 ? PROGRAM_DESCRIPTOR : DESCRIPTOR_COUNT;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent || setsid() < 0)
        _exit(CANNOT_EXECUTE);
    for (int i = 0; i < count; i++) /* out of each other's way first */
        descriptors[i] = fcntl(descriptors[i], F_DUPFD_CLOEXEC, DESCRIPTOR_COUNT);
    for (int i = 0; i < count; i++)
        if (dup2(descriptors[i], i) < 0)
            _exit(CANNOT_EXECUTE);

    for (int number = 1; number < SIGRTMIN; number++)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvpe(command->file, command->words, command->environment);
    say_why_not(command->file);
    _exit(CANNOT_EXECUTE);
}

static pid_t fork_runner(struct command *command)
{
    pid_t parent = getpid();
    sigset_t all, before; /* the worker's handlers must not run in the child */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        become_runner(command, parent);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

static void close_if_open(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

static int start_command(struct command *command, struct process *process, struct error *error)
{
    int output[2] = {-1, -1}, errors[2] = {-1, -1};
    int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    pid_t pid = -1;
    if (input >= 0 && pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0) {
        command->descriptors[STDIN_FILENO] = input;
        command->descriptors[STDOUT_FILENO] = output[1];
        command->descriptors[STDERR_FILENO] = errors[1];
        pid = fork_runner(command);
    }
    int status = 0;
    if (pid < 0) {
        status = error_from_errno(error, "cannot start a process");
        close_if_open(output[0]);
        close_if_open(errors[0]);
    } else {
        *process = (struct process){.pid = pid, .output = output[0], .errors = errors[0]};
    }
    close_if_open(input);
    close_if_open(output[1]);
    close_if_open(errors[1]);
    return status;
}

int process_start(int control, const struct launch *launch, struct process *process, struct error *error)
{
    char path[PATH_MAX];
    struct command command = {
        .file = find_executable(path),
        .words = (char *[]){"spate", "runner", NULL},
        .environment = environ,
        .descriptors = {[RUNNER_CONTROL_DESCRIPTOR] = control, [PROGRAM_DESCRIPTOR] = -1}};
    struct arena arena = {0};
    int status = launch ? wrap_command(&command, launch, &arena, error) : 0;
    if (status == 0)
        status = start_command(&command, process, error);
    process->has_launcher = launch != NULL;
    close_if_open(command.descriptors[PROGRAM_DESCRIPTOR]);
    arena_fini(&arena);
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

char *process_describe_exit(const struct process *process, int status)
{
    int passed_on = WIFEXITED(status) ? WEXITSTATUS(status) - SIGNAL_STATUS_BASE : 0;
    if (process->has_launcher && passed_on > 0 && passed_on < SIGRTMIN)
        status = W_EXITCODE(0, passed_on);
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status) ? string_format("it exited with status %d", WEXITSTATUS(status)) : NULL;
    const char *name = sigabbrev_np(WTERMSIG(status));
    return name ? string_format("it was killed by SIG%s", name)
                : string_format("it was killed by signal %d", WTERMSIG(status));
}
