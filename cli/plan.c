#include <fcntl.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/planning/goal.h"
#include "cli/planning/sweep.h"
#include "cli/planning/warnings.h"
#include "cli/shared/requirements.h"
#include "coordinator/scheduler/trust.h"
#include "engine/base/file.h"
#include "engine/base/suggest.h"
#include "engine/config/options.h"
#include "operators/builtins.h"

struct plan_options {
    const char *infrastructure, *objective, *budget, *min_satisfaction, *dot, *svg;
    int64_t time_limit_ns;
    struct word_list definitions;
    bool sweep, json;
};

static bool is_standard_output(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static int check_flags(const struct plan_options *options, struct error *error)
{
    if (options->sweep && (options->dot || options->svg))
        return error_set(
            error, ERROR_INVALID,
            "--sweep finds many placements, so it draws none; pick one with --budget and --min-satisfaction");
    if (options->sweep && options->objective)
        return error_set(error, ERROR_INVALID,
                         "--sweep weighs all three objectives, so it takes no --objective");
    if (options->json + is_standard_output(options->dot) + is_standard_output(options->svg) > 1)
        return error_set(error, ERROR_INVALID,
                         "only one of --json, --dot and --svg can have the standard output");
    return 0;
}

static int set_objective(Spate__PlacementGoal *goal, const char *name, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    goal->has_objective = true;
    for (goal->objective = 0; goal->objective <= SPATE__PLACEMENT_GOAL__OBJECTIVE__SATISFACTION;
         goal->objective++) {
        if (strcmp(objective_name(goal), name) == 0)
            return 0;
        suggestion_offer(&suggestion, objective_name(goal));
    }
    error_format(error, ERROR_INVALID, "--objective: '%s' is not a valid choice", name);
    suggestion_append(&suggestion, error);
    return ERROR_INVALID;
}

static int override_goal(const struct plan_options *options, struct edited_goal *edited, struct error *error)
{
    static const spate_option budget = {"--budget", SPATE_OPTION_FLOAT, .minimum = "0",
                                        .maximum = PLACE_MAX_AMOUNT_TEXT};
    static const spate_option satisfaction = {"--min-satisfaction", SPATE_OPTION_FLOAT, .minimum = "0",
                                              .maximum = "1"};
    double least = 0;
    if ((options->objective && set_objective(&edited->goal, options->objective, error) != 0) ||
        (options->budget && option_parse(&budget, options->budget, &edited->goal.budget, error) != 0) ||
        (options->min_satisfaction &&
         option_parse(&satisfaction, options->min_satisfaction, &least, error) != 0))
        return ERROR_INVALID;
    edited->goal.has_budget |= options->budget != NULL;
    if (options->min_satisfaction)
        edited_goal_set_satisfaction(edited, least);
    return 0;
}

static int write_file(const char *path, const struct buffer *content, struct error *error)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return error_from_errno(error, "cannot write %s", path);
    int status = file_write_all(descriptor, content->data, content->size) != 0
                     ? error_from_errno(error, "cannot write %s", path)
                     : 0;
    if (close(descriptor) != 0 && status == 0)
        status = error_from_errno(error, "cannot write %s", path);
    return status;
}

static int draw(const struct view *view, void (*render)(const struct view *, struct buffer *),
                const char *path, struct error *error)
{
    if (!path)
        return 0;
    struct buffer picture = {0};
    render(view, &picture);
    int status = 0;
    if (is_standard_output(path))
        fwrite(picture.data, 1, picture.size, stdout);
    else
        status = write_file(path, &picture, error);
    buffer_fini(&picture);
    return status;
}

/* Says what is not proven, and gives the exit status. */
static int conclude(enum placement_status status, const struct error *reason, struct error *error)
{
    fflush(stdout);
    if (status == PLACEMENT_FEASIBLE)
        fprintf(stderr, "spate: %s\n", reason->message);
    if (status == PLACEMENT_INFEASIBLE)
        return error_set(error, ERROR_NO_PLACEMENT, "infeasible: %s", reason->message);
    if (status == PLACEMENT_NOT_FOUND)
        return error_set(error, ERROR_NO_PLACEMENT, "%s", reason->message);
    return 0;
}

static int show_best(const struct plan_options *options, const struct placement_request *request,
                     struct view view, struct error *error)
{
    struct placement placement;
    int status = placement_solve(request, &placement, error);
    if (status != 0)
        return status;
    view.placement = &placement;
    bool was_found = placement_was_found(&placement);
    if (options->json)
        print_json(view_as_json(&view), stdout);
    else if (was_found && !is_standard_output(options->dot) && !is_standard_output(options->svg))
        view_print(&view, objective_name(request->goal), stdout);
    status = conclude(placement.status, &placement.reason, error);
    if (status == 0)
        status = draw(&view, view_as_dot, options->dot, error);
    if (status == 0)
        status = draw(&view, view_as_svg, options->svg, error);
    placement_fini(&placement);
    return status;
}

static int show_sweep(const struct plan_options *options, const struct placement_request *request,
                      struct view view, struct error *error)
{
    struct sweep sweep;
    int status = sweep_run(request, &sweep, error);
    if (status != 0)
        return status;
    if (options->json)
        print_json(sweep_as_json(&sweep, view), stdout);
    else if (sweep.point_count > 0)
        sweep_print(&sweep, view, stdout);
    status = conclude(sweep.status, &sweep.reason, error);
    sweep_fini(&sweep);
    return status;
}

static int place(const struct plan_options *options, struct view view, struct error *error)
{
    const Spate__Graph *graph = view.plan->graph;
    struct edited_goal edited;
    edited_goal_init(&edited, graph->placement);
    if (override_goal(options, &edited, error) != 0)
        return ERROR_INVALID;
    warn_of_unoffered(graph, view.infrastructure, stderr);
    struct placement_request request = {.infrastructure = view.infrastructure,
                                        .graph = graph,
                                        .goal = &edited.goal,
                                        .time_limit_ns = options->time_limit_ns};
    struct placed_task *tasks = NULL;
    for (uint32_t stage = 0; stage < graph->n_stages; stage++) {
        for (uint32_t i = 0; i < graph->stages[stage]->parallelism; i++)
            *ARRAY_PUSH(tasks, request.task_count) =
                (struct placed_task){stage, INFRASTRUCTURE_NONE, INFRASTRUCTURE_NONE};
    }
    request.tasks = tasks;
    int status = options->sweep ? show_sweep(options, &request, view, error)
                                : show_best(options, &request, view, error);
    free(tasks);
    return status;
}

static int run(const void *given, char *const *arguments, struct error *error)
{
    const struct plan_options *options = given;
    if (check_flags(options, error) != 0)
        return ERROR_INVALID;
    Spate__Source *source;
    int status = topology_source_read(arguments[0], options->definitions.words, options->definitions.count,
                                      &source, error);
    if (status != 0)
        return status;
    struct plan *plan;
    status = plan_new(source, &(struct plan_environment){.builtins = builtin_operators}, &plan, error);
    source_free(source);
    if (status != 0)
        return status;
    struct infrastructure *infrastructure;
    status = infrastructure_read(options->infrastructure, &infrastructure, error);
    if (status == 0) {
        trust_settle(infrastructure, (struct trusted_names){0});
        status = place(options, (struct view){.plan = plan, .infrastructure = infrastructure}, error);
    }
    infrastructure_free(infrastructure);
    plan_free(plan);
    return status;
}

#define MEMBER(name) .offset = offsetof(struct plan_options, name)
static const struct flag flags[] = {
    {.name = "infra",
     .type = FLAG_TEXT,
     MEMBER(infrastructure),
     .value = "FILE",
     .required = true,
     .help = "The infrastructure file: nodes, links, and what they offer"},
    {.name = "objective",
     .type = FLAG_TEXT,
     MEMBER(objective),
     .value = "NAME",
     .help = "latency, cost or satisfaction, instead of the file's"},
    {.name = "budget",
     .type = FLAG_TEXT,
     MEMBER(budget),
     .value = "COST",
     .help = "The most that it may cost an hour, instead of the file's"},
    {.name = "min-satisfaction",
     .type = FLAG_TEXT,
     MEMBER(min_satisfaction),
     .value = "SHARE",
     .help = "The least overall satisfaction, from 0 to 1, instead of the file's"},
    {.name = "time-limit",
     .type = FLAG_DURATION,
     MEMBER(time_limit_ns),
     .value = "DURATION",
     .fallback = "10s",
     .minimum = MILLISECOND_NS,
     .maximum = 86400 * SECOND_NS,
     .help = "How long to search"},
    {.name = "sweep",
     .type = FLAG_SWITCH,
     MEMBER(sweep),
     .help = "Show the trade-off between cost, latency and satisfaction"},
    {.name = "dot",
     .type = FLAG_TEXT,
     MEMBER(dot),
     .value = "FILE",
     .help = "Draw it for Graphviz; - is the standard output"},
    {.name = "svg", .type = FLAG_TEXT, MEMBER(svg), .value = "FILE", .help = "Draw it as SVG; likewise"},
    DEFINE_FLAG(struct plan_options, definitions),
    JSON_FLAG(struct plan_options, json),
    {0},
};

const struct command plan_command = {
    .name = "plan",
    .arguments = "FILE",
    .summary = "Show where a topology's tasks would best run, without a cluster",
    .details =
        "It takes every node to be there and empty. It exits with status 3 if it finds no placement, and\n"
        "says why. Like `check`, it loads the operator libraries that the file names.",
    .flags = flags,
    .options_size = sizeof(struct plan_options),
    .run = run,
};
