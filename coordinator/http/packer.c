#include "coordinator/http/packer.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "engine/base/protobuf.h"

#define MESSAGE_START "spate: "

struct packer {
    uv_process_t process;
    uv_timer_t deadline;
    int files[3];              /* its standard streams, in memory, so that neither side waits for the other */
    packer_listener *listener; /* NULL once abandoned */
    void *context;
};

static void release(struct packer *packer)
{
    for (size_t i = 0; i < COUNT_OF(packer->files); i++) {
        if (packer->files[i] >= 0)
            close(packer->files[i]);
    }
    free(packer);
}

static void on_deadline_closed(uv_handle_t *deadline)
{
    release(deadline->data);
}

static void on_process_closed(uv_handle_t *process)
{
    uv_close((uv_handle_t *)&((struct packer *)process->data)->deadline, on_deadline_closed);
}

static int read_stream(const struct packer *packer, int stream, struct buffer *content, struct error *error)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", packer->files[stream]);
    return file_read(path, PACKER_MAX_BYTES, content, error);
}

static int read_outcome(const struct packer *packer, int64_t status, int signal_number, struct buffer *output,
                        struct error *error)
{
    if (signal_number && !uv_is_active((const uv_handle_t *)&packer->deadline))
        return error_set(error, ERROR_FAILED, "planning the topology took more than %d s", PACKER_PATIENCE_S);
    if (signal_number)
        return error_set(error, ERROR_FAILED, "planning the topology ended with the signal %s",
                         strsignal(signal_number));
    if (read_stream(packer, status ? STDERR_FILENO : STDOUT_FILENO, output, error))
        return ERROR_FAILED;
    if (status == 0)
        return 0;
    output->size -= output->size > 0 && output->data[output->size - 1] == '\n';
    const char *text = buffer_text(output), *message = strstr(text, MESSAGE_START);
    return error_set(error, status == ERROR_INVALID ? ERROR_INVALID : ERROR_FAILED, "%s",
                     message ? message + strlen(MESSAGE_START) : text);
}

static void on_ended(uv_process_t *process, int64_t status, int signal_number)
{
    struct packer *packer = process->data;
    if (packer->listener) {
        struct buffer output = {0};
        struct error error;
        bool has_failed = read_outcome(packer, status, signal_number, &output, &error) != 0;
        packer->listener(packer->context, has_failed ? NULL : &output, has_failed ? &error : NULL);
        buffer_fini(&output);
    }
    uv_timer_stop(&packer->deadline);
    uv_close((uv_handle_t *)process, on_process_closed);
}

static void on_deadline(uv_timer_t *deadline)
{
    uv_process_kill(&((struct packer *)deadline->data)->process, SIGKILL);
}

static int make_streams(struct packer *packer, const Spate__Source *source, struct error *error)
{
    bool has_all = true;
    for (size_t i = 0; i < COUNT_OF(packer->files); i++)
        has_all &= (packer->files[i] = memfd_create("packer", MFD_CLOEXEC)) >= 0;
    struct buffer packed = {0};
    protobuf_append(&packed, &source->base);
    int status = 0;
    if (!has_all || file_write_all(packer->files[STDIN_FILENO], packed.data, packed.size) != 0 ||
        lseek(packer->files[STDIN_FILENO], 0, SEEK_SET) != 0)
        status = error_from_errno(error, "cannot plan the topology");
    buffer_fini(&packed);
    return status;
}

int packer_start(uv_loop_t *loop, const Spate__Source *source, packer_listener *listener, void *context,
                 struct packer **result, struct error *error)
{
    struct packer *packer = memory_new(1, sizeof *packer);
    *packer = (struct packer){.listener = listener, .context = context};
    if (make_streams(packer, source, error)) {
        release(packer);
        return ERROR_FAILED;
    }
    uv_stdio_container_t streams[COUNT_OF(packer->files)];
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        streams[i] = (uv_stdio_container_t){UV_INHERIT_FD, .data.fd = packer->files[i]};
    uv_process_options_t options = {.exit_cb = on_ended,
                                    .file = "/proc/self/exe",
                                    .args = (char *[]){"spate", "packer", NULL},
                                    .stdio_count = COUNT_OF(streams),
                                    .stdio = streams};
    uv_timer_init(loop, &packer->deadline);
    int failure = uv_spawn(loop, &packer->process, &options);
    packer->process.data = packer->deadline.data = packer;
    if (failure) {
        uv_close((uv_handle_t *)&packer->process, on_process_closed);
        return error_set(error, ERROR_FAILED, "cannot plan the topology: %s", uv_strerror(failure));
    }
    uv_timer_start(&packer->deadline, on_deadline, PACKER_PATIENCE_S * UINT64_C(1000), 0);
    *result = packer;
    return 0;
}

void packer_abandon(struct packer *packer)
{
    if (!packer)
        return;
    packer->listener = NULL;
    uv_process_kill(&packer->process, SIGKILL);
}
