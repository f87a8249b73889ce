#include "operators/connectors/common/credentials.h"

#include "engine/base/file.h"

int tls_plan(spate_plan *plan, const struct tls_options *tls, bool is_server)
{
    if (!tls->cert_file != !tls->key_file)
        return spate_plan_error(plan, spate_plan_option(plan, tls->cert_file ? "cert_file" : "key_file"),
                                "'cert_file' and 'key_file' go together");
    if (is_server && tls->ca_file && !tls->cert_file)
        return spate_plan_error(plan, spate_plan_option(plan, "ca_file"),
                                "'ca_file' needs TLS; add 'cert_file' and 'key_file'");
    return SPATE_OK;
}

int secret_plan(spate_plan *plan, const char *name, const struct secret_options *secret)
{
    if (secret->value && secret->file)
        return spate_plan_error(plan, spate_plan_option(plan, name), "give '%s' or '%s_file', not both", name,
                                name);
    return SPATE_OK;
}

int secret_load(const struct secret_options *secret, struct buffer *text, struct error *error)
{
    if (!secret->file) {
        buffer_append_text(text, secret->value ? secret->value : "");
        return 0;
    }
    size_t start = text->size;
    if (file_read(secret->file, SECRET_FILE_MAX_BYTES, text, error))
        return ERROR_FAILED;
    text->size = start + strcspn(buffer_text(text) + start, "\r\n");
    return 0;
}

int secret_read(spate_task *task, const struct secret_options *secret, struct buffer *text)
{
    struct error error;
    return secret_load(secret, text, &error) ? spate_fail(task, "%s", error.message) : SPATE_OK;
}
