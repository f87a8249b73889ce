#include "operators/connectors/mqtt/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

static const char *reason_of(unsigned long code)
{
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    return reason ? reason : "no reason is given";
}

static void note_handshake_failure(struct mqtt_tls *tls, const SSL *ssl, int cause)
{
    long verdict = SSL_get_verify_result(ssl);
    if (verdict != X509_V_OK)
        error_format(&tls->failure, ERROR_INVALID, "its certificate is not trusted: %s",
                     X509_verify_cert_error_string(verdict));
    else if (ERR_peek_error())
        error_format(&tls->failure, ERROR_FAILED, "TLS failed: %s", reason_of(ERR_peek_error()));
    else
        error_format(&tls->failure, ERROR_FAILED, "%s", cause ? strerror(cause) : "it hung up");
}

static void note_alert(struct mqtt_tls *tls, int alert)
{
    bool is_passing = alert == SSL_AD_INTERNAL_ERROR || alert == SSL_AD_BAD_RECORD_MAC;
    error_format(&tls->failure, is_passing ? ERROR_FAILED : ERROR_INVALID, "it refused TLS: %s",
                 reason_of(ERR_PACK(ERR_LIB_SSL, 0, SSL_AD_REASON_OFFSET + alert)));
}

static void watch(const SSL *ssl, int event, int value)
{
    int cause = errno;
    struct mqtt_tls *tls = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    /* libmosquitto would name the server by the number that it is given. */
    if (event == SSL_CB_HANDSHAKE_START && SSL_in_before(ssl))
        SSL_set_tlsext_host_name((SSL *)ssl, tls->server_name);
    if (tls->failure.code)
        return;
    if (event == SSL_CB_READ_ALERT && value >> 8 == SSL3_AL_FATAL)
        note_alert(tls, value & UINT8_MAX);
    else if (event == SSL_CB_CONNECT_EXIT && value <= 0 &&
             (ERR_peek_error() || !BIO_should_retry(SSL_get_rbio(ssl))))
        note_handshake_failure(tls, ssl, cause);
    errno = cause;
}

static int blame_file(const char *option, const char *path, struct error *error)
{
    error_format(error, ERROR_FAILED, "cannot use the %s %s: %s", option, path, reason_of(ERR_peek_error()));
    ERR_clear_error();
    return ERROR_FAILED;
}

static int load_files(SSL_CTX *context, const struct tls_options *options, struct error *error)
{
    /* Without one, OpenSSL would ask the terminal for the pass phrase of an encrypted key. */
    static char no_pass_phrase[] = "";
    SSL_CTX_set_default_passwd_cb_userdata(context, no_pass_phrase);
    if (!options->ca_file)
        SSL_CTX_set_default_verify_paths(context);
    else if (SSL_CTX_load_verify_file(context, options->ca_file) != 1)
        return blame_file("ca_file", options->ca_file, error);
    if (options->cert_file && SSL_CTX_use_certificate_chain_file(context, options->cert_file) != 1)
        return blame_file("cert_file", options->cert_file, error);
    if (options->key_file &&
        (SSL_CTX_use_PrivateKey_file(context, options->key_file, SSL_FILETYPE_PEM) != 1 ||
         SSL_CTX_check_private_key(context) != 1))
        return blame_file("key_file", options->key_file, error);
    return 0;
}

int mqtt_tls_init(struct mqtt_tls *tls, const struct tls_options *options, const char *host,
                  struct error *error)
{
    *tls = (struct mqtt_tls){.context = SSL_CTX_new(TLS_client_method())};
    if (!tls->context)
        return error_set(error, ERROR_FAILED, "TLS cannot start: %s", reason_of(ERR_get_error()));
    X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(tls->context);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (X509_VERIFY_PARAM_set1_ip_asc(checks, host) != 1) {
        tls->server_name = host;
        if (X509_VERIFY_PARAM_set1_host(checks, host, 0) != 1)
            return error_set(error, ERROR_FAILED, "TLS cannot check the broker's name");
    }
    SSL_CTX_set_verify(tls->context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_min_proto_version(tls->context, TLS1_2_VERSION);
    SSL_CTX_set_app_data(tls->context, tls);
    SSL_CTX_set_info_callback(tls->context, watch);
    ERR_clear_error();
    return load_files(tls->context, options, error);
}

void mqtt_tls_fini(struct mqtt_tls *tls)
{
    SSL_CTX_free(tls->context);
    *tls = (struct mqtt_tls){0};
}
