/* For a bolt that may stand between a table that is reloaded and its join. */
#ifndef ENGINE_TOPOLOGY_EDITIONS_H
#define ENGINE_TOPOLOGY_EDITIONS_H

#include <spate.h>

/* In `plan`: what it emits for a row depends on no earlier row, so each edition of the table comes out whole.
 */
void plan_keep_editions(spate_plan *plan);

#endif
