/* Submitting a package that the client has planned, or a topology's text. */
#include "coordinator/http/internal.h"
#include "engine/base/protobuf.h"
#include "engine/config/document.h"
#include "engine/net/package.h"

/* A refusal of saved state also says what would become of each operator's. */
static void present_submission(struct inquiry *inquiry, const Spate__Reply *reply)
{
    json_t *answer = json_pack("{sO so?}", "name", inquiry->kept, "operators",
                               json_loads(reply->json ? reply->json : "[]", 0, NULL));
    if (reply->failure)
        json_object_set_new(answer, "error", json_repaired(reply->failure->message));
    exchange_answer_json(inquiry->exchange,
                         reply->failure ? status_of_error(reply->failure->code) : MHD_HTTP_OK, answer);
}

static int submit_package(struct inquiry *inquiry, const struct buffer *package, struct error *error)
{
    Spate__Request__Submit submit = SPATE__REQUEST__SUBMIT__INIT;
    if (package_read(package, &submit, error))
        return ERROR_INVALID;
    submit.from = input_text(inquiry, "from");
    submit.has_replace = submit.replace = input_switch(inquiry, "replace");
    submit.has_dry_run = submit.dry_run = input_switch(inquiry, "dry_run");
    const json_t *dropped = json_object_get(inquiry->input, "drop");
    submit.dropped = arena_new(&inquiry->arena, json_array_size(dropped) + 1, sizeof *submit.dropped);
    for (; submit.n_dropped < json_array_size(dropped); submit.n_dropped++)
        submit.dropped[submit.n_dropped] =
            (char *)json_string_value(json_array_get(dropped, submit.n_dropped));
    inquiry->kept = json_repaired(submit.graph->name);
    inquiry_ask(inquiry, REQUEST(SUBMIT, .submit = &submit), present_submission);
    protobuf_free(submit.source);
    protobuf_free(submit.graph);
    json_object_del(inquiry->input, "package"); /* it is large, and the answer may take a while */
    return 0;
}

static void on_packed(void *context, const struct buffer *package, const struct error *failure)
{
    struct inquiry *inquiry = context;
    struct error error;
    inquiry->packer = NULL;
    if (failure)
        inquiry_fail(inquiry, failure->code, failure->message);
    else if (!exchange_is_answered(inquiry->exchange) && submit_package(inquiry, package, &error))
        inquiry_fail(inquiry, error.code, error.message);
}

static void add_definitions(struct inquiry *inquiry, Spate__Source *source)
{
    json_t *params = json_object_get(inquiry->input, "params"), *value;
    const char *name;
    source->definitions = arena_new(&inquiry->arena, json_object_size(params) + 1, sizeof(void *));
    json_object_foreach (params, name, value) {
        Spate__Source__Definition *definition = source->definitions[source->n_definitions++] =
            arena_new(&inquiry->arena, 1, sizeof *definition);
        spate__source__definition__init(definition);
        definition->name = (char *)name;
        definition->value = (char *)json_string_value(value);
    }
}

static int submit_text(struct inquiry *inquiry, char *text, struct error *error)
{
    char *folder = input_text(inquiry, "folder");
    if (folder && *folder != '/')
        return error_set(error, ERROR_INVALID, "'folder' must be an absolute path");
    if (strlen(text) > DOCUMENT_MAX_BYTES)
        return error_set(error, ERROR_INVALID, "'topology' takes up to %d MiB", DOCUMENT_MAX_BYTES >> 20);
    Spate__Source source = SPATE__SOURCE__INIT;
    source.file = "topology";
    source.text = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    source.folder = source.caller_folder = folder ? folder : "/";
    add_definitions(inquiry, &source);
    return packer_start(inquiry->api->config.loop, &source, on_packed, inquiry, &inquiry->packer, error);
}

int serve_submit(struct inquiry *inquiry, struct error *error)
{
    char *text = input_text(inquiry, "topology");
    if (!text == !input_text(inquiry, "package"))
        return error_set(error, ERROR_INVALID,
                         "give either 'topology', as YAML, or 'package', from `spate pack`");
    if (json_array_size(json_object_get(inquiry->input, "drop")) && !input_text(inquiry, "from") &&
        !input_switch(inquiry, "replace"))
        return error_set(error, ERROR_INVALID, "'drop' needs saved state, from 'from' or 'replace'");
    if (text)
        return submit_text(inquiry, text, error);
    if (json_object_get(inquiry->input, "params") || input_text(inquiry, "folder"))
        return error_set(error, ERROR_INVALID, "a package has its 'params' and 'folder' already");
    struct buffer package = {0};
    int status = input_base64(inquiry, "package", &package, error);
    if (status == 0)
        status = submit_package(inquiry, &package, error);
    buffer_fini(&package);
    return status;
}
