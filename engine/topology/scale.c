/* Reads an operator's `scale`. */
#include <inttypes.h>
#include <string.h>

#include "engine/topology/planner.h"

enum {
    DEFAULT_MAXIMUM = 8
};

#define DEFAULT_OUT_BUSY 0.8
#define DEFAULT_IN_BUSY 0.3

struct scale {
    int64_t minimum;
    int64_t maximum; /* 0 if left out */
    const spate_node *out;
    const spate_node *in;
    int64_t sustain_ns;
    int64_t cooldown_ns;
};

#define MEMBER(name) .offset = offsetof(struct scale, name)
static const spate_option scale_keys[] = {
    {"min", SPATE_OPTION_INT, MEMBER(minimum), .fallback = "1", .minimum = "1"},
    {"max", SPATE_OPTION_INT, MEMBER(maximum), .minimum = "1"},
    {"out", SPATE_OPTION_NODE, MEMBER(out)},
    {"in", SPATE_OPTION_NODE, MEMBER(in)},
    {"for", SPATE_OPTION_DURATION, MEMBER(sustain_ns), .fallback = "5s", .maximum = "365d"},
    {"cooldown", SPATE_OPTION_DURATION, MEMBER(cooldown_ns), .fallback = "15s", .maximum = "365d"},
    {0},
};

static const spate_option threshold_keys[] = {
    {"busy", SPATE_OPTION_FLOAT, .minimum = "0", .maximum = "1", .flags = SPATE_OPTION_REQUIRED,
     .help = "It is the share of their time that the tasks work, from 0 to 1."},
    {0},
};

static int read_threshold(struct planner *planner, const spate_node *node, double *busy)
{
    if (node && node->kind != SPATE_NODE_MAP)
        return node_error(node, planner->error, "a threshold is a map such as {busy: 0.5}");
    return node ? options_read(&planner->reader, node, node, threshold_keys, busy, planner->error) : 0;
}

static int read_thresholds(struct planner *planner, const struct scale *scale, Spate__ScalePolicy *policy)
{
    policy->out_busy = DEFAULT_OUT_BUSY;
    if (read_threshold(planner, scale->out, &policy->out_busy) != 0)
        return ERROR_INVALID;
    /* Going from one task to two halves the load, which must not bring the first straight back. */
    policy->in_busy = MIN_OF(DEFAULT_IN_BUSY, policy->out_busy * DEFAULT_IN_BUSY / DEFAULT_OUT_BUSY);
    if (read_threshold(planner, scale->in, &policy->in_busy) != 0)
        return ERROR_INVALID;
    if (policy->in_busy >= policy->out_busy)
        return node_error(
            scale->in ? scale->in : scale->out, planner->error,
            "the threshold 'in' (busy %g) must be below 'out' (busy %g), or it would scale back "
            "and forth",
            policy->in_busy, policy->out_busy);
    return 0;
}

static int settle_range(struct planner *planner, struct declaration *declaration, struct scale *scale)
{
    const spate_node *node = declaration->scale_node;
    int64_t limit = planner->plan.key_groups;
    if (declaration->parallelism == 0)
        declaration->parallelism = scale->minimum;
    if (scale->minimum > limit || scale->maximum > limit) {
        const char *key = scale->maximum > limit ? "max" : "min";
        return node_error(spate_node_find(node, key), planner->error,
                          "'%s' is above the limit of %" PRId64 " tasks, which 'key_groups' sets", key,
                          limit);
    }
    if (scale->maximum == 0) {
        int64_t twice = 2 * MAX_OF(scale->minimum, declaration->parallelism);
        scale->maximum = MIN_OF(MAX_OF(DEFAULT_MAXIMUM, twice), limit);
    }
    if (scale->minimum > scale->maximum)
        return node_error(spate_node_find(node, "min"), planner->error,
                          "'min' (%" PRId64 ") is above 'max' (%" PRId64 ")", scale->minimum, scale->maximum);
    if (declaration->parallelism < scale->minimum || declaration->parallelism > scale->maximum)
        return node_error(spate_node_find(declaration->body, "parallelism"), planner->error,
                          "parallelism %" PRId64 " is outside the range of 'scale', %" PRId64 " to %" PRId64,
                          declaration->parallelism, scale->minimum, scale->maximum);
    return 0;
}

int declaration_read_scale(struct planner *planner, struct declaration *declaration)
{
    const spate_node *node = declaration->scale_node;
    bool is_auto = node->text && strcmp(node->text, "auto") == 0;
    if (!is_auto && node->kind != SPATE_NODE_MAP)
        return node_error(node, planner->error, "'scale' takes 'auto' or a map such as {min: 1, max: 8}");
    struct scale scale = {0};
    Spate__ScalePolicy *policy = declaration->scale = arena_new(&planner->arena, 1, sizeof *policy);
    spate__scale_policy__init(policy);
    if (options_read(&planner->reader, is_auto ? NULL : node, node, scale_keys, &scale, planner->error) !=
            0 ||
        read_thresholds(planner, &scale, policy) != 0 || settle_range(planner, declaration, &scale) != 0)
        return ERROR_INVALID;
    policy->minimum = (uint32_t)scale.minimum;
    policy->maximum = (uint32_t)scale.maximum;
    policy->sustain_ns = scale.sustain_ns;
    policy->cooldown_ns = scale.cooldown_ns;
    return 0;
}
