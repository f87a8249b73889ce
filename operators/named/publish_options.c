#include "operators/named/publish_options.h"

#include "engine/config/node.h"
#include "engine/crypto/seal.h"
#include "engine/named/formula.h"
#include "engine/topology/place.h"
#include "operators/named/key_files.h"

const spate_option publish_option_table[] = {
    {"name", SPATE_OPTION_STRING, offsetof(struct publish_options, name), .flags = SPATE_OPTION_REQUIRED,
     .help = "The stream's name, such as /runner/ana; its rows become /runner/ana/seq=0, seq=1 and so on."},
    {"retain", SPATE_OPTION_INT, offsetof(struct publish_options, retain), .fallback = "100000",
     .minimum = "1", .help = "How many of the latest elements are kept on the worker's disk."},
    {"readers", SPATE_OPTION_NODE, offsetof(struct publish_options, readers), .choices = "[FILE.pub, ...]",
     .help = "The identities that get the key; with these, the stream is encrypted."},
    {"public", SPATE_OPTION_NODE, offsetof(struct publish_options, functions), .choices = "[function, ...]",
     .help = "The functions of an encrypted stream that answer anyone."},
    {0},
};

static int plan_function(spate_plan *plan, const spate_node *function, struct stream_policy *policy)
{
    const char *name = spate_node_text(function) ? spate_node_text(function) : "";
    struct buffer uri = {0};
    bool is_valid = builtin_function_named(name) != BUILTIN_NONE ||
                    !name_canonical_plain_uri(spate_text(name), &uri, NULL);
    if (is_valid)
        *ARRAY_PUSH(policy->functions, policy->function_count) =
            string_copy(uri.size ? buffer_text(&uri) : name);
    buffer_fini(&uri);
    return is_valid ? SPATE_OK
                    : spate_plan_error(plan, function,
                                       "'%s' is not origin, distance, average, together or /fn/NAME", name);
}

static int plan_policy(spate_plan *plan, struct publish_options *options)
{
    struct key_list readers;
    if (key_files_plan(plan, options->readers, STREAM_MAX_READERS, &readers))
        return SPATE_FAILED;
    options->policy.readers = memory_new(readers.count + 1, sizeof *readers.keys);
    options->policy.reader_count = readers.count;
    memcpy(options->policy.readers, readers.keys, readers.count * sizeof *readers.keys);
    uint32_t count = options->functions ? node_list_count(options->functions) : 0;
    if (count > 0 && readers.count == 0)
        return spate_plan_error(plan, options->functions,
                                "`public` needs `readers`; without those, all of the stream is public");
    if (count > STREAM_MAX_PUBLIC)
        return spate_plan_error(plan, options->functions, "at most %d functions can be public",
                                STREAM_MAX_PUBLIC);
    for (uint32_t i = 0; i < count; i++)
        if (plan_function(plan, node_list_item(options->functions, i), &options->policy))
            return SPATE_FAILED;
    return SPATE_OK;
}

static int plan_name(spate_plan *plan, struct publish_options *options)
{
    const spate_node *given = spate_plan_option(plan, "name");
    struct buffer uri = {0};
    struct error error;
    if (given->pattern)
        return spate_plan_error(plan, given,
                                "a stream's name cannot depend on a worker's ${env:NAME}; use a param");
    int status = name_canonical_plain_uri(spate_text(options->name), &uri, &error);
    options->uri = string_copy(buffer_text(&uri));
    buffer_fini(&uri);
    return status ? spate_plan_error(plan, given, "%s", error.message) : SPATE_OK;
}

int publish_plan(spate_plan *plan, void *untyped)
{
    struct publish_options *options = untyped;
    options->fields = *spate_plan_input(plan, 0);
    for (uint32_t i = 0; i < options->fields.count; i++)
        if (options->fields.fields[i].seal)
            return spate_plan_error(plan, NULL,
                                    "'%s' belongs to a confidential stream, which JSON cannot hold; "
                                    "decrypt it and publish with `readers`, or leave it out",
                                    options->fields.fields[i].name);
    if (plan_name(plan, options) || plan_policy(plan, options))
        return SPATE_FAILED;
    options->node = plan_use_node(plan, options->uri);
    spate_plan_single_task(plan, "it numbers the elements of one stream");
    if (spate_plan_has_checkpoints(plan))
        spate_plan_guarantee(plan, SPATE_EXACTLY_ONCE, "an element appears once a checkpoint covers it");
    else
        spate_plan_guarantee(plan, SPATE_AT_LEAST_ONCE, "without checkpoints, elements appear at once");
    return SPATE_OK;
}

void publish_release(void *untyped)
{
    struct publish_options *options = untyped;
    stream_policy_fini(&options->policy);
    free(options->uri);
}
