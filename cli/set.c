#include "cli/shared/policy_change.h"
#include "engine/base/log.h"
#include "engine/base/memory.h"

struct options {
    struct remote_options remote;
    const char *key_path;
    bool only_signs;
};

static void print_changes(json_t *answer, FILE *stream)
{
    json_t *changes = json_object_get(answer, "changes"), *change;
    size_t index;
    json_array_foreach (changes, index, change)
        fprintf(stream, "%s: %s -> %s\n", member_text(change, "key"), member_text(change, "from"),
                member_text(change, "to"));
    if (json_array_size(changes) == 0)
        log_line("Nothing changed: it has these values already.");
}

static int split_assignments(char *const *words, struct arena *arena, Spate__Request__Set *set,
                             struct error *error)
{
    while (words[set->n_assignments])
        set->n_assignments++;
    set->assignments = arena_new(arena, set->n_assignments, sizeof *set->assignments);
    for (size_t i = 0; words[i]; i++) {
        char *sign = strchr(words[i], '=');
        if (!sign || sign == words[i] || !sign[1])
            return error_set(error, ERROR_INVALID, "expected KEY=VALUE, such as max=4, not '%s'", words[i]);
        Spate__Assignment *assignment = set->assignments[i] = arena_new(arena, 1, sizeof *assignment);
        spate__assignment__init(assignment);
        assignment->key = arena_string(arena, words[i], (size_t)(sign - words[i]));
        assignment->value = sign + 1;
    }
    return 0;
}

static int set_policy(const struct options *options, Spate__Request__Set *set, struct error *error)
{
    json_t *changes = json_array(), *answer = json_pack("{so}", "changes", changes), *body = NULL;
    int status = policy_change_make(options->remote.cluster, options->key_path, set, changes,
                                    options->only_signs ? &body : NULL, error);
    if (body)
        print_json(body, stdout);
    else if (!status && options->remote.json)
        print_json(json_incref(answer), stdout);
    else if (!status)
        print_changes(answer, stdout);
    json_decref(answer);
    return status;
}

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    struct arena arena = {0};
    Spate__Request__Set set = SPATE__REQUEST__SET__INIT;
    set.target = TARGET(arguments[0]);
    set.operator_name = arguments[1];
    int status = split_assignments(arguments + 2, &arena, &set, error);
    const struct options *options = parsed;
    bool is_policy = options->key_path || options->only_signs;
    for (size_t i = 0; !status && i < set.n_assignments; i++)
        is_policy |= assignment_is_policy(set.assignments[i]);
    if (!status)
        status = is_policy ? set_policy(options, &set, error)
                           : remote_report(&options->remote, REQUEST(SET, .set = &set), print_changes, error);
    arena_fini(&arena);
    return status;
}

static const struct flag flags[] = {
    {.name = "key",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, key_path),
     .value = "FILE",
     .help = "The provider's key, which signs a change of policy"},
    {.name = "sign-only",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, only_signs),
     .help = "Print the signed change for the HTTP API, and do not make it"},
    JSON_FLAG(struct options, remote.json),
    CLUSTER_FLAG(struct options, remote.cluster),
    {0},
};

const struct command set_command = {
    .name = "set",
    .arguments = "NAME OPERATOR KEY=VALUE...",
    .summary = "Change an operator's rate, scaling, placement or access policy while it runs",
    .details = "The keys are those of `scale`, such as max=4, for=1s and out.busy=0.7, and the operator's\n"
               "live options, such as rate=500. out.rate=off removes a threshold, and max=default another\n"
               "key. scale=off and scale=auto turn scaling off and on. All of them change, or none does.\n"
               "min_satisfaction=0.5 changes that bound of the operator's, or else of the topology's.\n"
               "For `encrypt`, policy=... and policy.FIELD=... begin a new policy version. For `decrypt`,\n"
               "accept=... changes which rows the consumer takes.",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};
