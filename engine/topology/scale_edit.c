#include "engine/topology/scale_edit.h"

#include <string.h>

bool scale_edit_knows(const char *key)
{
    return strcmp(key, "scale") == 0 || scale_key_find(key) < SCALE_KEY_COUNT;
}

void scale_edit_offer_keys(struct suggestion *suggestion)
{
    suggestion_offer(suggestion, "scale");
    for (enum scale_key key = SCALE_MIN; key < SCALE_KEY_COUNT; key++)
        suggestion_offer(suggestion, scale_key_name(key));
}

static int add_switch(struct scale_edit *edit, const char *value, struct error *error)
{
    if (edit->turns_on || edit->turns_off)
        return error_set(error, ERROR_INVALID, "'scale' is given twice");
    edit->turns_on = strcmp(value, "auto") == 0;
    edit->turns_off = strcmp(value, "off") == 0;
    if (!edit->turns_on && !edit->turns_off)
        return error_set(error, ERROR_INVALID,
                         "'scale' takes 'auto' or 'off'; `spate scale` sets the number of tasks");
    return 0;
}

int scale_edit_add(struct scale_edit *edit, const char *key, const char *value, struct error *error)
{
    edit->is_given = true;
    enum scale_key found = scale_key_find(key);
    if (found == SCALE_KEY_COUNT)
        return add_switch(edit, value, error);
    if (edit->values.is_set[found] || edit->removes[found])
        return error_set(error, ERROR_INVALID, "'%s' is given twice", key);
    edit->removes[found] = strcmp(value, found >= SCALE_OUT ? "off" : "default") == 0;
    return edit->removes[found] ? 0 : scale_settings_parse(&edit->values, found, value, error);
}

static void change_keys(const struct scale_edit *edit, enum scale_key first, enum scale_key end,
                        struct scale_settings *own)
{
    for (enum scale_key key = first; key < end; key++) {
        if (edit->values.is_set[key] || edit->removes[key]) {
            own->is_set[key] = edit->values.is_set[key];
            own->values[key] = edit->values.values[key];
        }
    }
}

static void copy_side(const struct scale_settings *from, enum scale_key side, struct scale_settings *to)
{
    memcpy(&to->is_set[side], &from->is_set[side], MEASURE_COUNT * sizeof *to->is_set);
    memcpy(&to->values[side], &from->values[side], MEASURE_COUNT * sizeof *to->values);
}

/* A side that is given replaces the default one, so the stage first takes that as its own. */
static void adopt_side(enum scale_key side, struct scale_context context, struct scale_settings *own)
{
    if (scale_settings_have_side(own, side))
        return;
    struct scale_settings out_alone = {0};
    struct scale_policy policy;
    copy_side(own, SCALE_OUT, &out_alone);
    if (scale_policy_resolve(&out_alone, context, &policy, NULL) != 0)
        return; /* the check of the whole says why */
    struct scale_settings in_force = scale_policy_settings(&policy);
    copy_side(&in_force, side, own);
    if (side == SCALE_OUT && context.defaults && !scale_settings_have_side(own, SCALE_IN))
        copy_side(context.defaults, SCALE_IN, own);
}

static int change_side(const struct scale_edit *edit, enum scale_key side, struct scale_context context,
                       struct scale_settings *own, struct error *error)
{
    if (!scale_settings_have_side(&edit->values, side) && !memchr(&edit->removes[side], true, MEASURE_COUNT))
        return 0;
    adopt_side(side, context, own);
    change_keys(edit, side, side + MEASURE_COUNT, own);
    if (scale_settings_have_side(own, side))
        return 0;
    return error_set(
        error, ERROR_INVALID, "'%s' needs at least one threshold; %s", side == SCALE_OUT ? "out" : "in",
        side == SCALE_OUT ? "scale=off turns scaling off" : "'min' keeps tasks from being removed");
}

int scale_edit_apply(const struct scale_edit *edit, struct scale_context context, struct scale_settings *own,
                     struct scale_policy *policy, struct error *error)
{
    change_keys(edit, SCALE_MIN, SCALE_OUT, own);
    if (change_side(edit, SCALE_OUT, context, own, error) || change_side(edit, SCALE_IN, context, own, error))
        return ERROR_INVALID;
    struct scale_problem problem;
    if (scale_policy_resolve(own, context, policy, &problem) == 0)
        return 0;
    /* Scaling can always be turned off, also where the cluster's defaults do not fit the stage. */
    context.defaults = NULL;
    if (edit->turns_off && scale_policy_resolve(own, context, policy, NULL) == 0)
        return 0;
    return error_set(error, ERROR_INVALID, "%s", problem.error.message);
}
