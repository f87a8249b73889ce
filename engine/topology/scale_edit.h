/* Changes to a `scale`, as `spate set` words them. Errors name no place. */
#ifndef ENGINE_TOPOLOGY_SCALE_EDIT_H
#define ENGINE_TOPOLOGY_SCALE_EDIT_H

#include "engine/base/suggest.h"
#include "engine/topology/scale_settings.h"

/* Zero changes nothing. */
struct scale_edit {
    bool is_given;
    bool turns_on, turns_off; /* by `scale=auto` and `scale=off` */
    struct scale_settings values;
    bool removes[SCALE_KEY_COUNT];
};

/* The keys are `scale` and those of scale_key_name. */
bool scale_edit_knows(const char *key);
void scale_edit_offer_keys(struct suggestion *suggestion);

/* For a known key. `off` removes a threshold, and `default` any other key. */
int scale_edit_add(struct scale_edit *edit, const char *key, const char *value,
                   struct error *error) MUST_CHECK;

/* Changes `own`, and checks the whole. A threshold joins those that are in force. After a failure, neither
 * result is of use. */
int scale_edit_apply(const struct scale_edit *edit, struct scale_context context, struct scale_settings *own,
                     struct scale_policy *policy, struct error *error) MUST_CHECK;

#endif
