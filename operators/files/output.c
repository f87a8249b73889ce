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
#include "engine/base/log.h"
#include "engine/base/memory.h"

#define READER_POLL_NS (20 * MILLISECOND_NS)

/* Keeps the lines of a process's sinks apart, since a pipe may take part of a write. */
static pthread_mutex_t standard_output_lock = PTHREAD_MUTEX_INITIALIZER;

void output_adopt(struct output *output, const char *name, int descriptor, bool is_regular)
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
    output_adopt(output, "standard output", log_rows_descriptor(), false);
}

int output_open_stream(spate_task *task, struct output *output, const char *path)
{
    int descriptor;
    while ((descriptor = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0) {
        int problem = errno;
        struct stat found;
        if (problem == EISDIR)
            return spate_give_up(task, "%s is a folder; end the path with / to write parts into it", path);
        if (problem != ENXIO || stat(path, &found) != 0 || !S_ISFIFO(found.st_mode))
            return spate_fail(task, "cannot write %s: %s", path, strerror(problem));
        if (spate_sleep(task, READER_POLL_NS))
            return SPATE_FAILED;
    }
    output_adopt(output, path, descriptor, false);
    return SPATE_OK;
}

int output_write(spate_task *task, struct output *output, spate_string lines)
{
    off_t size_before = output->is_regular ? lseek(output->descriptor, 0, SEEK_END) : 0;
    bool is_shared = output->descriptor == log_rows_descriptor();
    if (is_shared)
        pthread_mutex_lock(&standard_output_lock);
    int problem = file_write_all(output->descriptor, lines.data, lines.size) ? errno : 0;
    if (is_shared)
        pthread_mutex_unlock(&standard_output_lock);
    if (!problem)
        return SPATE_OK;
    /* A FIFO can get another reader. */
    if (problem == EPIPE)
        return (is_shared ? spate_give_up : spate_fail)(
            task, "cannot write %s: its reader has closed the pipe", output->name);
    bool is_torn = output->is_regular && ftruncate(output->descriptor, size_before) != 0;
    return spate_fail(task, "cannot write %s: %s%s", output->name, strerror(problem),
                      is_torn ? "; its last line may be cut short" : "");
}

void output_close(struct output *output)
{
    /* A checkpoint may still have a duplicate of the descriptor, which would keep the lock. */
    if (output->is_regular)
        flock(output->descriptor, LOCK_UN);
    if (output->name && output->descriptor != log_rows_descriptor())
        close(output->descriptor);
    free(output->name);
    *output = (struct output){0};
}

void output_sync_folder_with_checkpoint(spate_task *task, const char *folder)
{
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) {
        spate_sync_with_checkpoint(task, descriptor);
        close(descriptor);
    } else if (errno != EACCES) { /* one that cannot be listed cannot be synced by anyone */
        spate_fail(task, "cannot open %s: %s", folder, strerror(errno));
    }
}
