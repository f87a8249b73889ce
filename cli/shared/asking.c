#include "cli/shared/asking.h"

#include "cli/output.h"
#include "engine/named/bounds.h"
#include "engine/named/query.h"

int asking_init(struct asking *asking, const struct asking_options *options, struct error *error)
{
    const struct word_list *paths = &options->trusted_paths;
    *asking = (struct asking){.trusted = memory_new(paths->count + 1, sizeof *asking->trusted),
                              .timeout_ns = options->timeout_ns};
    asking->consumer.trusted = asking->trusted;
    asking->consumer.trusted_count = paths->count;
    asking->consumer.identity = options->identity_path ? &asking->identity : NULL;
    int status = address_parse_listened(options->address, &asking->consumer.address, error);
    if (status)
        error_prefix(error, "--ndn");
    for (size_t i = 0; i < paths->count && !status; i++)
        status = ndn_key_read(&asking->trusted[i], paths->words[i], error);
    return status || !options->identity_path
               ? status
               : ndn_identity_read(&asking->identity, options->identity_path, error);
}

void asking_fini(struct asking *asking)
{
    consumer_fini(&asking->consumer);
    ndn_identity_fini(&asking->identity);
    free(asking->trusted);
}

int asking_explain(const struct asking *asking, const struct answer *answer, struct error *error)
{
    enum error_code code = answer->refusal == REFUSAL_INVALID ? ERROR_INVALID : ERROR_FAILED;
    error_format(error, code, "%.*s", SPATE_STRING_ARGS(buffer_view(&answer->text)));
    if (answer->refusal == REFUSAL_PRIVATE && !asking->consumer.identity)
        error_append(error, "; give --identity FILE");
    if (answer->refusal == REFUSAL_TIMEOUT)
        error_append(error, "; an element that it needs may not be published yet, and --timeout is %s",
                     format_duration(asking->timeout_ns).text);
    return code;
}

static void keep_json_of_manifest(struct answer *answer)
{
    struct answer whole = *answer;
    struct bounds bounds;
    spate_string json;
    *answer = (struct answer){0};
    if (manifest_parse(buffer_view(&whole.text), &bounds, &json) && json.size > 0)
        answer_set(answer, REFUSAL_NONE, json);
    else
        answer_refuse(answer, REFUSAL_FAILED, "the manifest is not one of Spate's");
    answer_fini(&whole);
}

int asking_print(struct asking *asking, spate_string name, struct error *error)
{
    struct ask ask = {0};
    struct query query;
    query_parse(name, &query);
    struct answer *answer =
        consumer_fetch(&asking->consumer, &ask, name, clock_steady_ns() + asking->timeout_ns);
    if (!answer->refusal && query.kind == QUERY_MANIFEST)
        keep_json_of_manifest(answer);
    answer_make_json_line(answer);
    if (!answer->refusal)
        puts(buffer_text(&answer->text));
    int status = answer->refusal ? asking_explain(asking, answer, error) : output_flush(error);
    consumer_cancel(&asking->consumer, &ask);
    return status;
}
