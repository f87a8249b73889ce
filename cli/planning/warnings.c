#include "cli/planning/warnings.h"

#include "cli/output.h"
#include "coordinator/core/index.h"
#include "coordinator/scheduler/placement.h"
#include "engine/base/suggest.h"

/* All that the nodes, or the links, offer. */
struct supply {
    const Spate__Graph *graph;
    const char *kind; /* "node" or "link" */
    const struct offer **offers;
    size_t count;
};

static void add_offers(struct supply *supply, const struct offers *offers)
{
    for (uint32_t i = 0; i < offers->count; i++)
        *ARRAY_PUSH(supply->offers, supply->count) = &offers->items[i];
}

/* Whether `wanted` is among the values of `objective` or, if that is NULL, among the objectives. If not, the
 * nearest is added to `warning`. */
static bool is_supplied(const struct supply *supply, const char *objective, const char *wanted,
                        struct error *warning)
{
    struct index names = {0};
    for (size_t i = 0; i < supply->count; i++) {
        const struct offer *offer = supply->offers[i];
        const char *name = objective ? offer->value : offer->objective;
        if ((!objective || strcmp(offer->objective, objective) == 0) && !index_find(&names, name))
            index_add(&names, name, (void *)offer);
    }
    bool is_found = index_find(&names, wanted) != NULL;
    struct suggestion suggestion = {.typed = wanted};
    for (size_t i = 0; !is_found && i < names.count; i++)
        suggestion_offer(&suggestion, names.entries[i].key);
    suggestion_append(&suggestion, warning);
    index_fini(&names);
    return is_found;
}

static void print_warning(const Spate__Graph *graph, uint32_t line, struct error *warning, FILE *stream)
{
    placement_cite_line(graph, line, warning);
    struct buffer text = {0};
    buffer_append_printable(&text, warning->message, strlen(warning->message));
    fprintf(stream, "spate: warning: %s\n", buffer_text(&text));
    buffer_fini(&text);
}

static void check_requirement(const struct supply *supply, const char *subject,
                              const Spate__Requirement *requirement, FILE *stream)
{
    struct error warning;
    error_format(&warning, ERROR_INVALID, "%s asks for '%s', which no %s offers", subject,
                 requirement->objective, supply->kind);
    if (!is_supplied(supply, NULL, requirement->objective, &warning)) {
        print_warning(supply->graph, requirement->line, &warning, stream);
        return;
    }
    for (size_t i = 0; i < requirement->n_values; i++) {
        error_format(&warning, ERROR_INVALID, "%s asks for '%s: %s', which no %s offers", subject,
                     requirement->objective, requirement->values[i], supply->kind);
        if (!is_supplied(supply, requirement->objective, requirement->values[i], &warning))
            print_warning(supply->graph, requirement->line, &warning, stream);
    }
}

void warn_of_unoffered(const Spate__Graph *graph, const struct infrastructure *infrastructure, FILE *stream)
{
    struct supply nodes = {.graph = graph, .kind = "node"}, links = {.graph = graph, .kind = "link"};
    uint64_t configs = 0;
    for (uint32_t i = 0; i < infrastructure->node_count; i++) {
        add_offers(&nodes, &infrastructure->nodes[i].offers);
        configs |= infrastructure->nodes[i].configs;
    }
    for (uint32_t i = 0; i < infrastructure->node_config_count; i++) {
        if (configs >> i & 1)
            add_offers(&nodes, &infrastructure->node_configs[i].offers);
    }
    for (uint32_t i = 0; i < infrastructure->link_config_count; i++)
        add_offers(&links, &infrastructure->link_configs[i].offers);

    struct arena arena = {0};
    for (size_t i = 0; i < graph->n_operators; i++) {
        const Spate__Place *place = graph->operators[i]->place;
        const char *subject = arena_format(&arena, "'%s'", graph->operators[i]->name);
        for (size_t index = 0; place && index < place->n_requirements; index++)
            check_requirement(&nodes, subject, place->requirements[index], stream);
    }
    for (size_t i = 0; i < graph->n_streams; i++) {
        const Spate__Graph__Stream *described = graph->streams[i];
        const char *subject = arena_format(&arena, "the stream from '%s' to '%s'",
                                           graph->operators[described->from_operator]->name,
                                           graph->operators[described->to_operator]->name);
        for (size_t index = 0; index < described->n_requirements; index++)
            check_requirement(&links, subject, described->requirements[index], stream);
    }
    arena_fini(&arena);
    free(nodes.offers);
    free(links.offers);
}
