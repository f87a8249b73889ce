/* The policies in force, for a topology's status. */
#include "coordinator/core/policies.h"
#include "engine/data/json_value.h"

/* Takes the name. */
static void add_policy(json_t *list, const char *side, char *name, const char *text)
{
    json_array_append_new(list, json_pack("{ss so so}", "side", side, "name", json_repaired(name), "text",
                                          json_repaired(text)));
    free(name);
}

static void add_change(json_t *list, const Spate__PolicyChange *change)
{
    const Spate__Policies *policies = change->in_force;
    add_policy(list, "provider", string_format("%s, version %u", change->provider, change->version),
               policies->policy);
    for (size_t i = 0; i < policies->n_fields; i++)
        add_policy(list, "provider",
                   string_format("%s, version %u, field %s", change->provider, change->version,
                                 policies->fields[i]->field),
                   policies->fields[i]->policy);
}

/* Changes are named "PROVIDER/STREAM/VERSION", and only the last of each provider's stream is opened. */
static void add_providers(json_t *list, const Spate__Board *board, const char *stream)
{
    json_t *seen = json_object();
    for (size_t i = board->n_notices; i-- > 0;) {
        const char *name = board->notices[i]->name, *first = strchr(name, '/'), *last = strrchr(name, '/');
        if (board->notices[i]->kind != NOTICE_POLICY_CHANGE || first == last ||
            !spate_string_equals((spate_string){first + 1, (size_t)(last - first - 1)},
                                 (spate_string){stream, strlen(stream)}))
            continue;
        char *provider = string_format("%.*s", (int)(first - name), name);
        Spate__PolicyChange *change =
            json_object_get(seen, provider) ? NULL : policies_latest_change(board, provider, stream);
        if (change)
            add_change(list, change);
        json_object_set_new_nocheck(seen, provider, json_true());
        protobuf_free(change);
        free(provider);
    }
    json_decref(seen);
}

static void add_rule(json_t *list, const Spate__ServerPolicy__Rule *rule)
{
    struct buffer text = {0};
    buffer_append_text(&text, rule->consumers);
    if (rule->distinct_field)
        buffer_printf(&text, "; only aggregates of at least %llu distinct %s",
                      (unsigned long long)rule->min_distinct, rule->distinct_field);
    add_policy(list, "server",
               rule->stream ? string_format("%s, stream %s", rule->provider, rule->stream)
                            : string_copy(rule->provider),
               buffer_text(&text));
    buffer_fini(&text);
}

static void add_servers(json_t *list, const Spate__Board *board)
{
    ProtobufCBinaryData packed = policies_last_access(board);
    Spate__ServerPolicy *policy =
        packed.len ? spate__server_policy__unpack(NULL, packed.len, packed.data) : NULL;
    for (size_t i = 0; policy && i < policy->n_rules; i++)
        add_rule(list, policy->rules[i]);
    protobuf_free(policy);
}

static void add_consumers(json_t *list, const Spate__Board *board, const Spate__Graph__Operator *consumer)
{
    json_t *setting = policies_last_accept(board, consumer->name);
    if (setting || consumer->accept)
        add_policy(list, "consumer", string_copy("accept"),
                   setting ? json_string_value(setting) : consumer->accept);
    json_decref(setting);
}

static void show(json_t *status, const Spate__Graph__Operator *described, json_t *list)
{
    if (json_array_size(list) > 0)
        json_object_set(json_object_get(json_object_get(status, "operators"), described->name), "policies",
                        list);
}

void policies_describe(const struct topology *topology, json_t *status)
{
    const Spate__Graph *graph = topology->graph;
    const Spate__Board *board = job_board(topology->job);
    for (size_t i = 0; i < graph->n_operators; i++) {
        const Spate__Graph__Operator *described = graph->operators[i];
        json_t *list = json_array();
        if (described->stream) {
            add_providers(list, board, described->stream);
        } else if (strcmp(described->use, "decrypt") == 0) {
            add_servers(list, board);
            add_consumers(list, board, described);
            /* Its inputs are its gates, which enforce both. */
            for (size_t input = 0; input < described->n_inputs; input++)
                show(status, graph->operators[described->inputs[input]->from_operator], list);
        }
        show(status, described, list);
        json_decref(list);
    }
}
