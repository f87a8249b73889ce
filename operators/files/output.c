#include "operators/files/output.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/file.h"
#include "engine/base/memory.h"

enum {
    FILE_MODE = 0666, /* less the umask */
    FOLDER_MODE = 0777,
};

/* Keeps the lines of a process's sinks apart, since a pipe may take part of a write. */
static pthread_mutex_t standard_output_lock = PTHREAD_MUTEX_INITIALIZER;

static void adopt(struct output *output, const char *name, int descriptor, bool is_regular)
{
    /* A closed pipe or a limit on file size is then an error of this task, not the end of the process. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    *output = (struct output){.name = string_copy(name), .descriptor = descriptor, .is_regular = is_regular};
}

void output_open_standard(struct output *output)
{
    adopt(output, "standard output", STDOUT_FILENO, false);
}

static int lock(const struct output *output, struct error *error)
{
    if (flock(output->descriptor, LOCK_EX | LOCK_NB) == 0)
        return 0;
    if (errno == EWOULDBLOCK)
        return error_set(error, ERROR_FAILED, "%s is locked: another operator or run is writing it",
                         output->name);
    return error_from_errno(error, "cannot lock %s", output->name);
}

int output_open_file(struct output *output, const char *path, struct error *error)
{
    struct stat found;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, FILE_MODE);
    if (descriptor < 0 && errno == EISDIR)
        return error_set(error, ERROR_FAILED, "%s is a folder; end the path with / to write parts into it",
                         path);
    if (descriptor < 0) {
        int status = error_from_errno(error, "cannot write %s", path);
        return errno == ENXIO && stat(path, &found) == 0 && S_ISFIFO(found.st_mode) ? OUTPUT_NO_READER
                                                                                    : status;
    }
    adopt(output, path, descriptor, fstat(descriptor, &found) == 0 && S_ISREG(found.st_mode));
    if (!output->is_regular)
        return 0;
    int status = lock(output, error);
    if (status == 0 && ftruncate(descriptor, 0) != 0)
        status = error_from_errno(error, "cannot empty %s", path);
    if (status)
        output_close(output);
    return status;
}

int output_open_part(struct output *output, const char *folder, int64_t start_time, uint32_t task_id,
                     const char *extension, struct error *error)
{
    if (folder_make(folder, FOLDER_MODE, error))
        return ERROR_FAILED;
    char stamp[32];
    struct tm fields;
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){start_time / SECOND_NS}, &fields));
    for (unsigned attempt = 1;; attempt++) {
        char *path = attempt == 1
                         ? string_format("%spart-%s-%04u.%s", folder, stamp, task_id, extension)
                         : string_format("%spart-%s-%04u_%u.%s", folder, stamp, task_id, attempt, extension);
        int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
        bool is_taken = descriptor < 0 && errno == EEXIST;
        int status = descriptor < 0 ? error_from_errno(error, "cannot write %s", path) : 0;
        if (status == 0)
            adopt(output, path, descriptor, true);
        free(path);
        if (!is_taken)
            return status;
    }
}

int output_write(struct output *output, spate_string lines, struct error *error)
{
    bool is_shared = output->descriptor == STDOUT_FILENO;
    if (is_shared)
        pthread_mutex_lock(&standard_output_lock);
    int problem = file_write_all(output->descriptor, lines.data, lines.size) ? errno : 0;
    if (is_shared)
        pthread_mutex_unlock(&standard_output_lock);
    if (!problem) {
        output->size += lines.size;
        return 0;
    }
    if (problem == EPIPE)
        return error_set(error, ERROR_FAILED, "cannot write %s: its reader has closed the pipe",
                         output->name);
    errno = problem;
    error_format_errno(error, "cannot write %s", output->name);
    if (output->is_regular && ftruncate(output->descriptor, (off_t)output->size) != 0)
        error_append(error, "; its last line may be cut short");
    return ERROR_FAILED;
}

int output_sync(struct output *output, struct error *error)
{
    if (output->is_regular && fdatasync(output->descriptor) != 0)
        return error_from_errno(error, "cannot write %s", output->name);
    return 0;
}

void output_close(struct output *output)
{
    if (output->name && output->descriptor != STDOUT_FILENO)
        close(output->descriptor);
    free(output->name);
    *output = (struct output){0};
}
