#ifndef CLI_PLANNING_WARNINGS_H
#define CLI_PLANNING_WARNINGS_H

#include <stdio.h>

#include "coordinator/scheduler/infrastructure.h"
#include "proto/topology.pb-c.h"

/* Names each required objective or value that nothing offers. A mistyped one may go unnoticed otherwise,
 * where another value of its list will do. */
void warn_of_unoffered(const Spate__Graph *graph, const struct infrastructure *infrastructure, FILE *stream);

#endif
