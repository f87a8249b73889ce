/* What the steps of plan_new share. Private to this folder. */
#ifndef ENGINE_TOPOLOGY_PLANNER_H
#define ENGINE_TOPOLOGY_PLANNER_H

#include "engine/config/options.h"
#include "engine/topology/place.h"
#include "engine/topology/plan.h"
#include "engine/topology/sealing.h"

/* How rows are spread over an operator's tasks, as written on the operator or on one entry of its `from`. */
struct spread {
    const spate_node *key; /* NULL if absent */
    int grouping;          /* an enum grouping, or GROUPING_UNSET */
};

enum {
    GROUPING_UNSET = -1
};

/* One entry of a `from`. */
struct declared_input {
    const spate_node *node;
    const char *reference; /* "op" or "op.stream" */
    const char *prefix;    /* or NULL */
    struct spread spread;  /* with what it inherits from the operator */
    const spate_node *link_node;
    struct requirement_list link; /* likewise */
    struct declaration *from;
    const char *stream;
};

/* An operator as the file states it. */
struct declaration {
    const spate_node *name;
    const spate_node *body;
    const char *use;
    const spate_node *with;
    const spate_node *from;
    const spate_node *time;
    const spate_node *scale_node;
    const spate_node *place_node;
    const spate_node *link_node;
    Spate__Place *place; /* or NULL */
    struct requirement_list link;
    struct spread spread;
    int64_t parallelism;
    int on_reject;
    Spate__ScaleSettings *scale; /* or NULL */
    uint32_t scale_maximum;      /* by the built-in defaults; 0 without a `scale` */
    uint32_t input_count;
    struct declared_input *inputs;
    const struct declaration *guarded; /* NULL unless the planner added it, as a gate of this `decrypt` */

    enum {
        UNSORTED,
        SORTING,
        SORTED
    } mark;
    uint32_t index; /* among the plan's operators, once sorted */
    Spate__LocalPath **paths;
    size_t path_count;
    bool shares_paths, writes_standard_output, has_spool;
    struct requirement_list ranking;      /* the `require` of an `encrypt` */
    struct requirement_list require;      /* that of its `place`, with what confidentiality adds */
    bool is_ranked;                       /* by an `encrypt` upstream */
    struct lineage lineage, side_lineage; /* of its default stream, and of the others */
};

struct restart_policy {
    int64_t limit;
    int64_t backoff_ns;
    int64_t max_backoff_ns;
};

/* The plan, and all that it owns. */
struct planner {
    struct plan plan;
    struct arena arena;
    struct secrets secrets;
    struct option_reader reader;
    struct plan_operator *operators;
    struct declaration *declarations; /* in the file's order */
    struct declaration **sorted;      /* in the plan's */
    const char **libraries;           /* absolute paths, each once */
    size_t library_count;
    const char **shipped_paths; /* absolute; other files, and folders */
    size_t shipped_count;
    bool ships_own_folder;
    const spate_operator *const *builtins;
    struct query *queries;
    size_t query_count;
    struct restart_policy restart;
    Spate__PlacementGoal *goal; /* or NULL */

    /* Only during plan_new. */
    const Spate__Source *source;
    const struct plan_environment *environment;
    struct error *error;
};

static inline struct planner *planner_of(const struct plan *plan)
{
    return CONTAINER_OF(plan, struct planner, plan);
}

/* Whether an operator or a stream may have this name. A topology's may also have dots, though not first. */
bool plan_name_is_valid(const char *name, bool allows_dots);
#define PLAN_NAME_RULE "1 to 64 ASCII letters, digits, '_' and '-', and does not start with '-'"

/* How many declarations gates_insert can add to those of this map. */
uint32_t gates_most_needed(const spate_node *operators);

/* The steps, in order. Each leaves its error in planner->error. */
int declaration_read(struct planner *planner, struct declaration *declaration) MUST_CHECK;
int declaration_read_scale(struct planner *planner, struct declaration *declaration) MUST_CHECK;
int declarations_link(struct planner *planner, struct declaration *declaration) MUST_CHECK;
int declarations_sort(struct planner *planner) MUST_CHECK;
int gates_insert(struct planner *planner, struct declaration *declaration) MUST_CHECK; /* then sort again */
int inputs_bind(struct planner *planner, const struct declaration *declaration) MUST_CHECK;
int operator_plan(struct planner *planner, struct declaration *declaration) MUST_CHECK;
void tables_settle(struct planner *planner);
void protection_settle(struct planner *planner);
int confinement_settle(struct planner *planner, struct declaration *declaration) MUST_CHECK;
void stages_build(struct planner *planner);

/* Completes "a worker that runs its stage would learn ...", or is NULL. After protection_settle. */
char *exposure_describe(struct planner *planner, const struct plan_operator *first);

/* Adds to the graph's operator what those who watch it need. After protection_settle. */
void outline_describe(struct planner *planner, const struct declaration *declaration,
                      Spate__Graph__Operator *described);

/* Whether its rows may have a protected field in the clear. After protection_settle. */
bool input_is_protected(const struct planner *planner, const struct plan_input *input);

#endif
