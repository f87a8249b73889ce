/* min and max of ope values. These have one size, so they need no block, and can be combined. */
#include "engine/crypto/cipher.h"
#include "operators/aggregate/fold.h"

struct extreme {
    char value[OPE_BYTES];
    uint32_t is_set;
    uint32_t is_spoilt; /* a sender that combines cannot fail, so the result does */
};

static ALWAYS_INLINE void offer(struct extreme *kept, spate_string value, int winning_order)
{
    int order = value.size != OPE_BYTES ? OPE_INCOMPARABLE
                : kept->is_set          ? ope_compare(value, (spate_string){kept->value, OPE_BYTES})
                                        : winning_order;
    kept->is_spoilt |= order == OPE_INCOMPARABLE;
    if (order == winning_order) {
        memcpy(kept->value, value.data, OPE_BYTES);
        kept->is_set = true;
    }
}

static int merge(struct extreme *kept, const struct extreme *other, int winning_order)
{
    kept->is_spoilt |= other->is_spoilt;
    if (other->is_set)
        offer(kept, (spate_string){other->value, OPE_BYTES}, winning_order);
    return SPATE_OK;
}

static int extreme_result(spate_task *task, const struct aggregate *aggregate, const void *accumulator,
                          struct aggregate_value *value)
{
    const struct extreme *kept = accumulator;
    *value = (struct aggregate_value){.is_null = !kept->is_set, .text = {kept->value, OPE_BYTES}};
    if (kept->is_spoilt)
        return spate_give_up(task, "'%s' cannot order its values: some are damaged, or of different domains",
                             aggregate->name);
    return SPATE_OK;
}

#define DEFINE_EXTREME(name, winning_order)                                                  \
    static int name##_add(const struct fold *fold, void *accumulator, uint32_t row)          \
    {                                                                                        \
        offer(accumulator, spate_column_string(fold->argument, row), winning_order);         \
        return SPATE_OK;                                                                     \
    }                                                                                        \
    static int name##_merge(spate_task *task, const struct aggregate *aggregate, void *into, \
                            const void *from)                                                \
    {                                                                                        \
        (void)task, (void)aggregate;                                                         \
        return merge(into, from, winning_order);                                             \
    }                                                                                        \
    DEFINE_UPDATE(name##_update, name##_add, extreme_result)

DEFINE_EXTREME(min, -1)
DEFINE_EXTREME(max, 1)

const struct aggregate_function sealed_extreme_functions[] = {
    {"min", 1 << SPATE_BYTES, SPATE_BYTES, sizeof(struct extreme), 0, min_update, extreme_result, min_merge,
     NULL},
    {"max", 1 << SPATE_BYTES, SPATE_BYTES, sizeof(struct extreme), 0, max_update, extreme_result, max_merge,
     NULL},
    {0},
};
