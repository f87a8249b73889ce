#include <unistd.h>

#include "cli/shared/submission.h"
#include "coordinator/http/packer.h"
#include "engine/base/file.h"
#include "engine/net/package.h"

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    (void)parsed, (void)arguments;
    struct buffer bytes = {0};
    Spate__Source *source = NULL;
    if (!isatty(STDIN_FILENO) && file_read("/dev/stdin", PACKER_MAX_BYTES, &bytes, NULL) == 0)
        source = spate__source__unpack(NULL, bytes.size, (const uint8_t *)bytes.data);
    buffer_fini(&bytes);
    if (!source)
        return error_set(error, ERROR_INVALID, "only a coordinator starts a packer; did you mean 'pack'?");
    struct submission submission;
    int status = submission_plan(&submission, source, (struct plan_environment){.is_text_only = true}, error);
    if (status)
        return status;
    package_write(&submission.request, &bytes);
    fwrite(bytes.data, 1, bytes.size, stdout);
    buffer_fini(&bytes);
    submission_fini(&submission);
    return 0;
}

const struct command packer_command = {
    .name = "packer",
    .details = "The process in which a coordinator plans a topology that it got as text.",
    .run = run,
};
