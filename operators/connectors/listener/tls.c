#include "operators/connectors/listener/tls.h"

#include <openssl/err.h>

const char *tls_take_reason(void)
{
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    return reason ? reason : "the connection ended";
}

static int blame_file(spate_task *task, const char *option, const char *path, const char *content)
{
    return spate_fail(task, "cannot use `%s` %s, which must hold %s as PEM: %s", option, path, content,
                      tls_take_reason());
}

static int load_files(spate_task *task, SSL_CTX *context, const struct tls_options *options)
{
    if (SSL_CTX_use_certificate_chain_file(context, options->cert_file) != 1)
        return blame_file(task, "cert_file", options->cert_file, "a certificate");
    if (SSL_CTX_use_PrivateKey_file(context, options->key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return blame_file(task, "key_file", options->key_file, "the certificate's key, with no password,");
    if (!options->ca_file)
        return SPATE_OK;
    if (SSL_CTX_load_verify_file(context, options->ca_file) != 1)
        return blame_file(task, "ca_file", options->ca_file, "certificates");
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    return SPATE_OK;
}

SSL_CTX *tls_server_new(spate_task *task, const struct tls_options *options)
{
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context) {
        spate_fail(task, "cannot set up TLS: %s", tls_take_reason());
        return NULL;
    }
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    /* A client that closes with a ticket unread resets the connection, and so drops what it has yet to send.
     */
    SSL_CTX_set_num_tickets(context, 0);
    /* OpenSSL would otherwise ask for a key's password on the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (load_files(task, context, options) == SPATE_OK)
        return context;
    SSL_CTX_free(context);
    return NULL;
}
