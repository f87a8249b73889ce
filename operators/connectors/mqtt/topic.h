/* What MQTT allows in topics. Planning needs this where libmosquitto may be missing. */
#ifndef OPERATORS_CONNECTORS_MQTT_TOPIC_H
#define OPERATORS_CONNECTORS_MQTT_TOPIC_H

#include <spate.h>

/* Each takes UTF-8, and returns NULL or what is wrong, to follow "the topic ". */
const char *mqtt_text_problem(spate_string text);
const char *mqtt_topic_problem(spate_string topic);
const char *mqtt_filter_problem(spate_string filter);

/* The part of a filter that topics are matched with: all but the prefix of a shared subscription. */
const char *mqtt_filter_pattern(const char *filter);

#endif
