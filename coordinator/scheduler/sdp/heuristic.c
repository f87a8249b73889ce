/* A greedy placement, and then rounds of annealing. A round may break rules at a price, which rises while a
 * rule stays broken and falls while it is kept; so it both repairs a placement and follows the edge of a
 * limit that binds. Rounds grow longer, so a deadline may stop them at any time. */
#include <math.h>

#include "coordinator/scheduler/sdp/moves.h"
#include "engine/base/clock.h"
#include "engine/base/random.h"

enum {
    STEPS_PER_REVIEW = 32, /* of the weights and the temperature */
    WORK_PER_LOOK = 20000, /* at the clock */
    REPEATS_TO_STOP = 8,   /* rounds in a row that end just as well as the best */
    MAX_WORK = 250 * 1000 * 1000,
};

struct annealer {
    const struct problem *problem;
    struct draft draft;
    struct solution *best, candidate;
    bool has_best, is_late;
    int64_t deadline_ns;
    uint64_t next_look, random;

    double scale;     /* of the objective */
    double smoothing; /* how much every path counts beside the slowest */
    double weights[RULE_COUNT];
    double round_best; /* the least objective of a lawful draft in this round */
};

static bool is_late(struct annealer *annealer)
{
    if (annealer->draft.work >= annealer->next_look && !annealer->is_late) {
        annealer->next_look = annealer->draft.work + WORK_PER_LOOK;
        annealer->is_late = clock_steady_ns() >= annealer->deadline_ns;
    }
    return annealer->is_late;
}

static double objective_of(const struct annealer *annealer, const double *figures)
{
    return figures[annealer->problem->order[0]];
}

/* Makes the draft the best solution, if it is. */
static void consider(struct annealer *annealer)
{
    const struct draft *draft = &annealer->draft;
    if (!draft_is_lawful(draft))
        return;
    annealer->round_best = fmin(annealer->round_best, objective_of(annealer, draft->totals.figures));
    if (annealer->has_best &&
        figures_compare(annealer->problem, draft->totals.figures, annealer->best->figures) >= 0)
        return;
    draft_store(draft, &annealer->candidate);
    annealer->draft.work += 4 * (annealer->problem->pair_count + annealer->problem->task_count);
    if (!solution_measure(&annealer->candidate, annealer->problem) ||
        (annealer->has_best &&
         figures_compare(annealer->problem, annealer->candidate.figures, annealer->best->figures) >= 0))
        return;
    solution_copy(annealer->best, &annealer->candidate, annealer->problem);
    annealer->has_best = true;
}

/* Later tasks cannot mend a full node or a missing route, so those count most. */
static double greedy_excess(const struct draft_totals *totals)
{
    double sum = 0;
    for (int rule = 0; rule < RULE_COUNT; rule++)
        sum += totals->excesses[rule] * (rule == RULE_ROOM || rule == RULE_ROUTE ? 1e3 : 1);
    return sum;
}

static bool is_greedier(const struct problem *problem, const struct draft_totals *a,
                        const struct draft_totals *b)
{
    double difference = greedy_excess(a) - greedy_excess(b);
    if (fabs(difference) > 1e-9)
        return difference < 0;
    return figures_compare(problem, a->figures, b->figures) < 0;
}

static void place_greedily(struct annealer *annealer, uint32_t task)
{
    struct draft *draft = &annealer->draft;
    const struct stage_menu *menu = &draft->menu.stages[annealer->problem->tasks[task].stage];
    const struct choice *best = NULL;
    struct draft_totals best_totals = draft->totals;
    for (uint32_t i = 0; i < menu->choice_count && !(best && is_late(annealer)); i++) {
        draft_place(draft, task, menu->choices[i]);
        draft_settle(draft);
        if (!best || is_greedier(annealer->problem, &draft->totals, &best_totals)) {
            best = menu->choices[i];
            best_totals = draft->totals;
        }
        draft_undo(draft);
    }
    draft_place(draft, task, best);
    draft_settle(draft);
    draft_keep(draft);
}

/* In the order of the streams, but first the tasks that have hardly any say. */
static void place_all_greedily(struct annealer *annealer)
{
    const struct problem *problem = annealer->problem;
    const uint32_t most_nodes[] = {1, problem->node_count / 8, problem->node_count};
    for (size_t pass = 0; pass < COUNT_OF(most_nodes); pass++)
        for (uint32_t task = 0; task < problem->task_count; task++)
            if (!annealer->draft.choices[task] &&
                annealer->draft.menu.stages[problem->tasks[task].stage].node_count <= most_nodes[pass])
                place_greedily(annealer, task);
    consider(annealer);
}

static double energy(const struct annealer *annealer)
{
    const struct draft_totals *totals = &annealer->draft.totals;
    double sum = (objective_of(annealer, totals->figures) + annealer->smoothing * totals->time_sum_s) /
                 annealer->scale;
    for (int rule = 0; rule < RULE_COUNT; rule++)
        sum += annealer->weights[rule] * totals->excesses[rule];
    return sum;
}

/* Satisfaction is a product, so its penalty is relative already. */
static void set_scale(struct annealer *annealer)
{
    const double *figures = annealer->has_best ? annealer->best->figures : annealer->draft.totals.figures;
    enum figure objective = annealer->problem->order[0];
    annealer->scale = objective == FIGURE_PENALTY ? 1 : fmax(figures[objective], 1e-6);
}

static void set_prices(struct annealer *annealer)
{
    const struct problem *problem = annealer->problem;
    const double *figures = annealer->draft.totals.figures;
    double *prices = annealer->draft.prices, slight = 1e-3;
    prices[FIGURE_LATENCY] =
        (slight + annealer->weights[RULE_DEADLINE]) / fmax(figures[FIGURE_LATENCY], 1e-6);
    prices[FIGURE_COST] = (slight + annealer->weights[RULE_BUDGET]) / fmax(figures[FIGURE_COST], 1e-6);
    prices[FIGURE_PENALTY] = slight + annealer->weights[RULE_SATISFACTION];
    prices[problem->order[0]] += 1 / annealer->scale;
}

static void review_weights(struct annealer *annealer, double rise)
{
    double fall = 1 / (1 + (rise - 1) * 0.3);
    for (int rule = 0; rule < RULE_COUNT; rule++) {
        double weight = annealer->weights[rule] * (annealer->draft.totals.breaches[rule] ? rise : fall);
        annealer->weights[rule] = CLAMP(weight, 1e-3, 1e4);
    }
    set_prices(annealer);
}

static double random_share(uint64_t *random)
{
    return (double)((random_next(random) >> 11) + 1) * 0x1p-53;
}

/* Temperatures are shares of the objective. */
static void anneal(struct annealer *annealer, uint64_t work, double hot, double cold)
{
    struct draft *draft = &annealer->draft;
    uint64_t start = draft->work;
    double rise = 1.05, smooth = 0.3;
    draft_store(draft, &annealer->candidate);
    draft_load(draft, &annealer->candidate);
    set_scale(annealer);
    while (draft->work - start < work && !is_late(annealer)) {
        double progress = (double)(draft->work - start) / (double)work;
        double temperature = hot * pow(cold / hot, progress);
        if (annealer->problem->order[0] == FIGURE_LATENCY)
            annealer->smoothing = smooth * (1 - progress) / annealer->problem->task_count;
        review_weights(annealer, rise);
        double current = energy(annealer);
        for (int step = 0; step < STEPS_PER_REVIEW && !is_late(annealer); step++) {
            moves_make_one(draft, &annealer->random);
            if (!draft->change_count)
                continue;
            draft_settle(draft);
            consider(annealer);
            double next = energy(annealer);
            if (next <= current || next - current < -temperature * log(random_share(&annealer->random))) {
                current = next;
                draft_keep(draft);
            } else {
                draft_undo(draft);
            }
        }
    }
}

/* Takes every lawful step from the best solution that is no worse, which settles the ties. */
static void polish(struct annealer *annealer, uint64_t work)
{
    struct draft *draft = &annealer->draft;
    draft_load(draft, annealer->best);
    for (uint64_t start = draft->work; draft->work - start < work && !is_late(annealer);) {
        moves_make_one(draft, &annealer->random);
        draft_settle(draft);
        if (draft_is_lawful(draft) &&
            figures_compare(annealer->problem, draft->totals.figures, draft->kept_totals.figures) <= 0) {
            consider(annealer);
            draft_keep(draft);
        } else {
            draft_undo(draft);
        }
    }
}

static uint64_t work_allowed(const struct problem *problem)
{
    double tasks = problem->free_count + 1;
    return (uint64_t)fmin(4000 * tasks * tasks * tasks * log2(problem->node_count + 1), MAX_WORK);
}

static void run_rounds(struct annealer *annealer)
{
    const struct problem *problem = annealer->problem;
    uint64_t end = annealer->draft.work + work_allowed(problem), longest = work_allowed(problem) / 24;
    uint64_t work = MIN_OF(longest, 4000 * (uint64_t)(problem->free_count + 1));
    for (uint32_t round = 0, repeats = 0;
         annealer->draft.work < end && repeats < REPEATS_TO_STOP && !is_late(annealer); round++) {
        double before = annealer->has_best ? objective_of(annealer, annealer->best->figures) : INFINITY;
        annealer->round_best = INFINITY;
        double hot = 0.1;
        anneal(annealer, work, hot, 0.002);
        bool is_as_good = problem_fits(annealer->round_best, before) && before < INFINITY;
        bool is_better = !problem_fits(before, annealer->round_best);
        repeats = is_as_good && !is_better ? repeats + 1 : 0;
        if (is_better)
            polish(annealer, work / 4);
        work = MIN_OF(longest, work + work / 2);
    }
    if (annealer->has_best)
        polish(annealer, work);
}

bool heuristic_solve(const struct problem *problem, enum heuristic_effort effort, int64_t deadline_ns,
                     struct solution *solution)
{
    struct annealer annealer = {
        .problem = problem,
        .best = solution,
        .deadline_ns = deadline_ns,
        .next_look = WORK_PER_LOOK,
        .random = problem->request->seed,
    };
    for (int rule = 0; rule < RULE_COUNT; rule++)
        annealer.weights[rule] = 1;
    solution_init(&annealer.candidate, problem);
    draft_init(&annealer.draft, problem);
    place_all_greedily(&annealer);
    if (effort == HEURISTIC_ANNEAL && problem->task_count)
        run_rounds(&annealer);
    draft_fini(&annealer.draft);
    solution_fini(&annealer.candidate);
    return annealer.has_best;
}
