/* What built-in operators tell the planner about sealed rows, and learn from it. */
#ifndef ENGINE_TOPOLOGY_SEALING_H
#define ENGINE_TOPOLOGY_SEALING_H

#include "engine/crypto/seal.h"

/* As spate_plan_add_field, with its seal. */
int plan_add_field(spate_plan *plan, uint32_t stream, spate_field field, const spate_node *where);

/* Fails the plan because `action` cannot take a sealed field, and says what the scheme that could would
 * reveal. `able` is SCHEME_COUNT if none could. */
int plan_refuse_scheme(spate_plan *plan, const spate_node *where, const char *action,
                       const spate_field *field, enum scheme able);

bool schema_has_origin(const spate_schema *schema);
bool schema_has_ciphertext(const spate_schema *schema);

/* Adds the input's origin fields to the end of the key, unless they are in it. */
int plan_key_by_origins(spate_plan *plan) MUST_CHECK;

/* ---- Lineage: what `decrypt` must do to give the result that plaintext would have ---- */

enum part_role {
    PART_GROUP,   /* parts that agree in all of these fields, once opened, make one group */
    PART_ORIGIN,  /* tells the parts of a group apart */
    PART_SUM,     /* a count, or a sum in the clear or not */
    PART_AVERAGE, /* encrypted; or in the clear, and then weighed by the field `weight` */
    PART_WEIGHT,  /* for an average; `decrypt` drops it */
    PART_MINIMUM,
    PART_MAXIMUM,
    PART_DISTINCT,    /* a distinct count of the provider's field `of`; it does not merge */
    PART_UNMERGEABLE, /* right only in a group of one part */
    PART_RANKED,      /* the other fields of a ranking's rows */
    PART_RANK,
};

struct part_field {
    enum part_role role;
    uint32_t weight;
    const char *of;
    bool is_count;   /* so it is 0, not null, in a group of no rows */
    bool is_of_ints; /* an average in the clear, whose sum is thus whole */
};

struct rank_order {
    uint32_t field;
    bool is_descending;
};

/* An `aggregate` or a `top` keeps its groups apart by origin, so each of its rows is a part of a result. */
struct parts {
    const struct part_field *fields; /* one for each of the stream's */
    enum {
        PARTS_AT_END,       /* each comes once, when the input ends */
        PARTS_BY_WATERMARK, /* each comes once; those of a group have one event time, and come before a
                               watermark above it */
        PARTS_RUNNING,      /* a part replaces the last that had its group and origin */
        PARTS_UNMERGED,     /* they cannot be merged, so each goes on as it is; the lineage has that doubt */
    } arrival;
    bool has_empty_group; /* with no parts at all there is still one result, of no rows */
    int64_t horizon_ns;   /* how far from a part's event time its rows can be; as for a doubt */

    /* Of a ranking. Each part has its first `limit` rows and all that tie with the last. */
    uint32_t order_count;
    const struct rank_order *order;
    int64_t limit;
    bool ranks_ties;
};

/* A reason why rows can be wrong or missing in a way that `decrypt` cannot mend. They are flagged `partial`
 * if a domain had several keys within `horizon_ns` of their event time; or with no `domain_field`, if there
 * were several origins. */
struct doubt {
    const char *operator_name;
    const struct spate_seal *domain_field;
    const struct spate_seal *other_field; /* the other side of a join, or NULL */
    int64_t horizon_ns;                   /* INT64_MAX where it is for ever, or not event time */
    /* A filter's: it applies instead where the consumer lacks the key of `domain_field`, so that rows were
     * dropped. That spoils no other row until an operator combines them. */
    bool is_of_denial;
};

struct lineage {
    const struct parts *parts; /* or NULL. Passing another operator turns it into a doubt. */
    uint32_t doubt_count;
    const struct doubt *doubts;
};

/* That of an input, or NULL where rows are as their provider sealed them or were merely picked or mapped. */
const struct lineage *plan_input_lineage(const spate_plan *plan, uint32_t index);

/* These add to the default stream. Every stream but `rejected` inherits the doubts of all inputs. Given the
 * `parts` of its only input, an operator passes them on as they are. What they point to must last. */
void plan_set_parts(spate_plan *plan, const struct parts *parts);
void plan_add_doubt(spate_plan *plan, struct doubt doubt); /* `operator_name` may be left NULL */
void plan_doubt_key(spate_plan *plan, int64_t horizon_ns); /* one for each encrypted field of the key */
void plan_doubt_other_streams(spate_plan *plan); /* gives them the doubts that it has added so far */

/* How far from the event time of its rows those that they came of can be, which widens inherited doubts. It
 * is at least the horizon of its own parts and doubts. */
void plan_set_reach(spate_plan *plan, int64_t reach_ns);

/* It inherits nothing. */
void plan_clear_lineage(spate_plan *plan);

/* The `decrypt` operators that this one's rows reach before any other does. Returns how many there are, and
 * lists up to `capacity`. */
uint32_t plan_consumers(const spate_plan *plan, const char **names, uint32_t capacity);

/* Whether its default stream reaches a `decrypt` with its parts intact. */
bool plan_parts_reach_consumer(const spate_plan *plan);

const char *plan_operator_name(const spate_plan *plan);

/* A text node as SPATE_OPTION_PATH would store it. */
const char *plan_node_path(spate_plan *plan, const spate_node *node);

/* Whether a spout upstream takes event time from a field of this name. */
bool plan_is_time_field(const spate_plan *plan, const char *name);

#endif
