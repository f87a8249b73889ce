/* State that belongs to a key group as a whole. It is checkpointed and handed off as any key's, so a built-in
 * can keep state in step with the keys of its rows, and also where they have none. An operator that uses it
 * has no other keyed state. */
#ifndef ENGINE_OPERATOR_GROUP_STATE_H
#define ENGINE_OPERATOR_GROUP_STATE_H

#include <spate.h>

#define NO_GROUP UINT32_MAX

bool group_is_owned(const spate_task *task, uint32_t group);

/* In `execute` and `execute_batch`: the group of the row's key. NO_GROUP if the input has no key, or if the
 * operator can never have a second task. */
uint32_t group_of_row(spate_task *task, uint32_t row);

/* As spate_state and spate_state_find, for a group that the task owns. They make it the current key, for
 * lists and maps. Both return NULL on failure. */
void *group_state(spate_task *task, uint32_t group, size_t size);
const void *group_state_find(spate_task *task, uint32_t group, size_t size);

/* Only for `finish`, when no handoff can be under way, but for any keyed state. It is much quicker than
 * deleting each key. */
void groups_delete_all_keys(spate_task *task);

/* The operator's name in the topology, under which its state is kept. */
const char *group_state_owner(const spate_task *task);

#endif
