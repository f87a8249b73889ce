/* The functions of libmosquitto that the MQTT connectors use. */
#ifndef OPERATORS_CONNECTORS_MQTT_LIBRARY_H
#define OPERATORS_CONNECTORS_MQTT_LIBRARY_H

#include <mosquitto.h>
#include <mqtt_protocol.h>

#include "engine/base/dynamic.h"

// clang-format off
#define MOSQUITTO_FUNCTIONS(X)                                                                          \
    X(mosquitto_lib_init) X(mosquitto_new) X(mosquitto_destroy) X(mosquitto_threaded_set)               \
    X(mosquitto_int_option) X(mosquitto_void_option) X(mosquitto_username_pw_set)                       \
    X(mosquitto_property_add_int32) X(mosquitto_property_free_all) X(mosquitto_connect_bind_v5)         \
    X(mosquitto_connect_async) X(mosquitto_disconnect) X(mosquitto_socket) X(mosquitto_ssl_get)         \
    X(mosquitto_want_write) X(mosquitto_loop_read) X(mosquitto_loop_write) X(mosquitto_loop_misc)       \
    X(mosquitto_subscribe_multiple) X(mosquitto_publish) X(mosquitto_topic_matches_sub)                 \
    X(mosquitto_connect_with_flags_callback_set) X(mosquitto_disconnect_callback_set)                   \
    X(mosquitto_subscribe_callback_set) X(mosquitto_message_callback_set)                               \
    X(mosquitto_publish_v5_callback_set) X(mosquitto_strerror) X(mosquitto_connack_string)              \
    X(mosquitto_reason_string)
// clang-format on

DYNAMIC_DECLARE(libmosquitto, MOSQUITTO_FUNCTIONS);

int libmosquitto_load(struct error *error) MUST_CHECK;

#endif
