/* What a worker offers. The infrastructure file alone says what it may; its own word only takes away. */
#include "coordinator/core/planning.h"
#include "engine/data/json_value.h"

void offers_survey(struct core *core, struct worker_link *worker)
{
    const struct infrastructure *file = core->config.infrastructure;
    uint32_t node = file ? infrastructure_find_node(file, worker->name) : INFRASTRUCTURE_NONE;
    if (node == INFRASTRUCTURE_NONE) {
        if (file)
            core_note(core, "worker %s is not in the infrastructure file, so it gets no tasks", worker->name);
        return;
    }
    struct arena arena = {0};
    Spate__ToWorker__Survey survey = SPATE__TO_WORKER__SURVEY__INIT;
    survey.id = worker->offering.awaited_survey = ++core->last_serial;
    survey.configs = arena_new(&arena, file->node_config_count, sizeof *survey.configs);
    for (uint32_t i = 0; i < file->node_config_count; i++) {
        Spate__ToWorker__Survey__Config *config = arena_new(&arena, 1, sizeof *config);
        spate__to_worker__survey__config__init(config);
        config->name = (char *)file->node_configs[i].name;
        if (has_bit(file->nodes[node].configs, i))
            config->launcher = (char **)file->node_configs[i].launcher;
        while (config->launcher && config->launcher[config->n_launcher])
            config->n_launcher++;
        survey.configs[survey.n_configs++] = config;
    }
    Spate__ToWorker message = SPATE__TO_WORKER__INIT;
    message.body_case = SPATE__TO_WORKER__BODY_SURVEY;
    message.survey = &survey;
    workers_send(core, worker, &message);
    arena_fini(&arena);
}

void offers_take_answer(struct core *core, struct worker_link *worker,
                        const Spate__FromWorker__Surveyed *answer)
{
    if (!worker->offering.awaited_survey || answer->id != worker->offering.awaited_survey)
        return;
    const struct infrastructure *file = core->config.infrastructure;
    struct offering *offering = &worker->offering;
    *offering = (struct offering){.has_ipv4 = answer->has_ipv4, .has_ipv6 = answer->has_ipv6};
    for (uint32_t i = 0; i < file->node_config_count; i++) {
        const char *problem = i < answer->n_problems ? answer->problems[i] : "it was not tried";
        *ARRAY_PUSH(offering->problems, offering->problem_count) =
            *problem ? string_format("%.*s", ERROR_MESSAGE_BYTES / 4, problem) : NULL;
        if (*problem)
            core_note(core, "worker %s cannot provide '%s': %s", worker->name, file->node_configs[i].name,
                      offering->problems[i]);
    }
    standings_ask_all(core, worker);
}

void offers_drop(struct worker_link *worker)
{
    for (size_t i = 0; i < worker->offering.problem_count; i++)
        free(worker->offering.problems[i]);
    free(worker->offering.problems);
    worker->offering = (struct offering){0};
}

static const char *isolation_of(const struct offers *offers)
{
    for (uint32_t i = 0; i < offers->count; i++) {
        if (strcmp(offers->items[i].objective, "isolation") == 0)
            return offers->items[i].value;
    }
    return "process";
}

const char *offers_file_problem(const struct infrastructure *atlas, uint32_t node, uint32_t config)
{
    if (!has_bit(atlas->nodes[node].configs, config))
        return "it is not among the node's `configs`";
    const char *isolation = isolation_of(&atlas->node_configs[config].offers);
    bool is_given = strcmp(isolation, "process") == 0 || atlas->node_configs[config].launcher ||
                    strcmp(isolation, isolation_of(&atlas->nodes[node].offers)) == 0;
    return is_given ? NULL
                    : "it has no `launcher` to give its isolation, and the node does not offer that itself";
}

const char *offers_problem(struct core *core, const struct worker_link *worker, uint32_t node,
                           uint32_t config)
{
    const char *problem = offers_file_problem(atlas_of(core), node, config);
    if (problem || !core->config.infrastructure)
        return problem;
    return config < worker->offering.problem_count ? worker->offering.problems[config]
                                                   : "it has not been tried yet";
}

uint64_t offers_node_configs(struct core *core, const struct worker_link *worker, uint32_t node)
{
    uint64_t configs = 0;
    for (uint32_t i = 0; i < atlas_of(core)->node_config_count; i++)
        configs |= (uint64_t)!offers_problem(core, worker, node, i) << i;
    return configs;
}

uint64_t offers_link_configs(struct core *core, const struct worker_link *worker)
{
    const struct infrastructure *atlas = atlas_of(core);
    uint64_t configs = 0;
    for (uint32_t i = 0; i < atlas->link_config_count; i++) {
        int version = atlas->link_configs[i].ip_version;
        bool has_family =
            version == 0 || (version == 4 ? worker->offering.has_ipv4 : worker->offering.has_ipv6);
        configs |= (uint64_t)has_family << i;
    }
    return configs;
}

void offers_describe(struct core *core, const struct worker_link *worker, json_t *entry)
{
    const struct infrastructure *file = core->config.infrastructure;
    uint32_t node = infrastructure_find_node(atlas_of(core), worker->name);
    json_object_set_new(entry, "trusted",
                        json_boolean(node != INFRASTRUCTURE_NONE && trust_is_offered(atlas_of(core), node)));
    json_object_set_new(
        entry, "site",
        json_repaired(file && node != INFRASTRUCTURE_NONE ? file->sites[file->nodes[node].site] : NULL));
    if (!file || !worker->is_live)
        return;
    json_t *configs = json_array(), *withheld = json_object();
    json_object_set_new(entry, "configs", configs);
    json_object_set_new(entry, "withheld", withheld);
    if (node == INFRASTRUCTURE_NONE) {
        json_object_set_new(entry, "problem",
                            json_string("it is not in the infrastructure file, so it gets no tasks"));
        return;
    }
    for (uint32_t i = 0; i < file->node_config_count; i++) {
        const char *problem = offers_problem(core, worker, node, i);
        if (!problem)
            json_array_append_new(configs, json_repaired(file->node_configs[i].name));
        else if (has_bit(file->nodes[node].configs, i))
            json_object_set_new(withheld, file->node_configs[i].name, json_repaired(problem));
    }
    for (uint32_t i = 0; i < file->link_config_count && !worker->offering.awaited_survey; i++) {
        if (!has_bit(offers_link_configs(core, worker), i))
            json_object_set_new(withheld, file->link_configs[i].name,
                                json_sprintf("it has no IPv%d address", file->link_configs[i].ip_version));
    }
}
