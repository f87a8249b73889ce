/* From what a `scale` says to the policy that holds. */
#include <math.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/topology/scale_settings.h"

enum {
    DEFAULT_MAXIMUM = 8,
    DEFAULT_FOR_S = 5,
    DEFAULT_COOLDOWN_S = 15,
    DEFAULT_CATCH_UP_S = 30,
};

#define DEFAULT_OUT_BUSY 0.8
#define DEFAULT_TARGET 0.7

/* Going from one task to two halves the load, which must not bring the first straight back. */
#define IN_SHARE_OF_OUT (3.0 / 8)

/* How far from `in` to `out` a rescale aims: few tasks, with some room for the load to waver. */
#define TARGET_POSITION 0.8

#define REFUSE(problem, blamed, ...) \
    ((problem)->key = (blamed), error_set(&(problem)->error, ERROR_INVALID, __VA_ARGS__))

bool scale_settings_have_side(const struct scale_settings *settings, enum scale_key side)
{
    return memchr(&settings->is_set[side], true, MEASURE_COUNT);
}

static double value_or(const struct scale_settings *settings, enum scale_key key, double fallback)
{
    return settings->is_set[key] ? settings->values[key] : fallback;
}

/* So that 3/8 of 0.8 reads 0.3. */
static double tidy(double value)
{
    return value > 1e-3 && value < 1e3 ? round(value * 1e9) / 1e9 : value;
}

static int resolve_range(const struct scale_settings *own, struct scale_context context,
                         struct scale_policy *policy, struct scale_problem *problem)
{
    double limit = context.key_groups;
    for (int key = SCALE_MAX; key >= SCALE_MIN; key--) {
        if (value_or(own, key, 1) > limit)
            return REFUSE(problem, key, "'%s' is above the limit of %u tasks, which 'key_groups' sets",
                          scale_key_name(key), context.key_groups);
    }
    /* The cluster's range gives way to what the topology asks for. */
    double minimum = value_or(context.defaults, SCALE_MIN, 1);
    minimum = value_or(own, SCALE_MIN, fmin(minimum, value_or(own, SCALE_MAX, limit)));
    double needed = fmax(minimum, context.parallelism);
    double maximum = value_or(context.defaults, SCALE_MAX, fmax(DEFAULT_MAXIMUM, 2 * needed));
    policy->minimum = (uint32_t)minimum;
    policy->maximum = (uint32_t)value_or(own, SCALE_MAX, fmin(fmax(maximum, needed), limit));
    if (policy->minimum > policy->maximum)
        return REFUSE(problem, SCALE_MIN, "'min' (%u) is above 'max' (%u)", policy->minimum, policy->maximum);
    return 0;
}

static struct thresholds thresholds_of(const struct scale_settings *settings, enum scale_key side)
{
    struct thresholds thresholds;
    memcpy(thresholds.is_set, &settings->is_set[side], sizeof thresholds.is_set);
    memcpy(thresholds.values, &settings->values[side], sizeof thresholds.values);
    return thresholds;
}

/* An `in` goes with an `out`, so the cluster's holds only where the cluster's `out` does. */
static int resolve_thresholds(const struct scale_settings *own, const struct scale_settings *defaults,
                              struct scale_policy *policy, struct scale_problem *problem)
{
    const struct scale_settings *out = scale_settings_have_side(own, SCALE_OUT) ? own : defaults;
    const struct scale_settings *in = scale_settings_have_side(own, SCALE_IN) ? own : out;
    policy->out = thresholds_of(out, SCALE_OUT);
    if (!scale_settings_have_side(out, SCALE_OUT))
        policy->out =
            (struct thresholds){.is_set[MEASURE_BUSY] = true, .values[MEASURE_BUSY] = DEFAULT_OUT_BUSY};
    bool has_in = scale_settings_have_side(in, SCALE_IN);
    policy->in = has_in ? thresholds_of(in, SCALE_IN) : policy->out;
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        double *low = &policy->in.values[measure], high = policy->out.values[measure];
        if (!has_in)
            *low = tidy(high * IN_SHARE_OF_OUT);
        if (!policy->in.is_set[measure] || !policy->out.is_set[measure] || *low < high)
            continue;
        const char *name = scale_key_name(SCALE_IN + measure) + strlen("in.");
        return REFUSE(
            problem, (has_in ? SCALE_IN : SCALE_OUT) + measure,
            "the threshold 'in' (%s %s) must be below 'out' (%s %s), or it would scale back and forth", name,
            scale_value_text(SCALE_IN + measure, *low).text, name,
            scale_value_text(SCALE_OUT + measure, high).text);
    }
    return 0;
}

static int resolve_target(const struct scale_settings *own, const struct scale_settings *defaults,
                          struct scale_policy *policy, struct scale_problem *problem)
{
    bool has_low = policy->in.is_set[MEASURE_BUSY], has_high = policy->out.is_set[MEASURE_BUSY];
    double low = has_low ? policy->in.values[MEASURE_BUSY] : 0;
    double high = has_high ? policy->out.values[MEASURE_BUSY] : 1;
    double from = has_low ? low : high * IN_SHARE_OF_OUT;
    policy->target =
        has_high || low >= DEFAULT_TARGET ? tidy(from + TARGET_POSITION * (high - from)) : DEFAULT_TARGET;
    double usual = value_or(defaults, SCALE_TARGET, 0);
    if (usual > low && usual < high)
        policy->target = usual;
    policy->target = value_or(own, SCALE_TARGET, policy->target);
    if (own->is_set[SCALE_TARGET] && (policy->target <= low || policy->target >= high))
        return REFUSE(problem, SCALE_TARGET,
                      "'target' (%g) must lie between 'in' (busy %g) and 'out' (busy %g), or one rescale "
                      "would call for another",
                      policy->target, low, high);
    return 0;
}

static int64_t duration_of(const struct scale_settings *own, const struct scale_settings *defaults,
                           enum scale_key key, double fallback)
{
    return llround(value_or(own, key, value_or(defaults, key, fallback)) * SECOND_NS);
}

int scale_policy_resolve(const struct scale_settings *own, struct scale_context context,
                         struct scale_policy *policy, struct scale_problem *problem)
{
    static const struct scale_settings none;
    struct scale_problem unwanted;
    problem = problem ? problem : &unwanted;
    const struct scale_settings *defaults = context.defaults = context.defaults ? context.defaults : &none;
    *policy = (struct scale_policy){
        .is_on = true,
        .sustain_ns = duration_of(own, defaults, SCALE_FOR, DEFAULT_FOR_S),
        .cooldown_ns = duration_of(own, defaults, SCALE_COOLDOWN, DEFAULT_COOLDOWN_S),
        .catch_up_ns = duration_of(own, defaults, SCALE_CATCH_UP, DEFAULT_CATCH_UP_S),
    };
    if (resolve_thresholds(own, defaults, policy, problem) || resolve_target(own, defaults, policy, problem))
        return ERROR_INVALID;
    return resolve_range(own, context, policy, problem);
}

struct scale_policy scale_policy_of_stage(const Spate__Graph *graph, uint32_t stage)
{
    const Spate__Graph__Stage *described = graph->stages[stage];
    struct scale_context context = {.parallelism = described->parallelism, .key_groups = graph->key_groups};
    struct scale_settings settings;
    struct scale_policy policy = {0};
    bool is_valid = scale_settings_load(described->scale, &settings) &&
                    scale_policy_resolve(&settings, context, &policy, NULL) == 0;
    policy.is_on = is_valid && described->scale;
    return policy;
}

struct scale_settings scale_policy_settings(const struct scale_policy *policy)
{
    struct scale_settings settings = {.values = {
                                          [SCALE_MIN] = policy->minimum,
                                          [SCALE_MAX] = policy->maximum,
                                          [SCALE_FOR] = (double)policy->sustain_ns / SECOND_NS,
                                          [SCALE_COOLDOWN] = (double)policy->cooldown_ns / SECOND_NS,
                                          [SCALE_TARGET] = policy->target,
                                          [SCALE_CATCH_UP] = (double)policy->catch_up_ns / SECOND_NS,
                                      }};
    memset(settings.is_set, true, SCALE_OUT);
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        settings.is_set[SCALE_OUT + measure] = policy->out.is_set[measure];
        settings.values[SCALE_OUT + measure] = policy->out.values[measure];
        settings.is_set[SCALE_IN + measure] = policy->in.is_set[measure];
        settings.values[SCALE_IN + measure] = policy->in.values[measure];
    }
    return settings;
}

static json_t *value_json(enum scale_key key, double value)
{
    return json_string(scale_value_text(key, value).text);
}

static json_t *side_json(const struct thresholds *thresholds)
{
    json_t *side = json_object();
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        double value = thresholds->values[measure];
        bool has_unit = measure == MEASURE_MEMORY || measure == MEASURE_LATENCY;
        if (thresholds->is_set[measure])
            json_object_set_new(side, scale_key_name(SCALE_IN + measure) + strlen("in."),
                                has_unit ? value_json(SCALE_IN + measure, value) : json_real(value));
    }
    return side;
}

json_t *scale_policy_json(const struct scale_policy *policy)
{
    if (!policy->is_on)
        return json_null();
    return json_pack("{s:i, s:i, s:o, s:o, s:s, s:s, s:f, s:s}", "min", (int)policy->minimum, "max",
                     (int)policy->maximum, "out", side_json(&policy->out), "in", side_json(&policy->in),
                     "for", format_duration(policy->sustain_ns).text, "cooldown",
                     format_duration(policy->cooldown_ns).text, "target", policy->target, "catch_up",
                     format_duration(policy->catch_up_ns).text);
}
