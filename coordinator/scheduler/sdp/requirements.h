/* What a graph's requirements make of an infrastructure's offers. */
#ifndef COORDINATOR_SCHEDULER_SDP_REQUIREMENTS_H
#define COORDINATOR_SCHEDULER_SDP_REQUIREMENTS_H

#include "coordinator/scheduler/placement.h"

/* The operator that gives a stage its name and its `place`. */
const Spate__Graph__Operator *stage_first_operator(const Spate__Graph *graph, uint32_t stage);

/* Never NULL: one that states nothing stands in. */
const Spate__Place *stage_place(const Spate__Graph *graph, uint32_t stage);

bool offers_have(const struct offers *offers, const char *objective);

/* The highest preference that an offer earns, or 0. */
double requirement_preference(const Spate__Requirement *requirement, const struct offers *offers);

/* Likewise on a node. A configuration's offer for an objective replaces the node's. */
double requirement_preference_on(const Spate__Requirement *requirement, const struct node *node,
                                 const struct node_config *config);

bool place_allows_node(const Spate__Place *place, const struct node *node);

/* Whether its `link` lists `plain`, without which a stream is encrypted. */
bool stream_allows_plain(const Spate__Graph__Stream *stream);

bool scope_covers(const struct infrastructure *infrastructure, const char *scope, const char *objective);

/* Fails for a pin or a scope that the infrastructure lacks. */
int requirements_check(const struct placement_request *request, struct error *error) MUST_CHECK;

#endif
