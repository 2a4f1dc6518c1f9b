/* Two things that libcurl has no option for: naming the issuer of a refused certificate, and adding
 * roots to the system's. libcurl and OpenSSL still do all the verification. */
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "transfer.h"

/* Mozilla's roots, which mk/dist.mk compiles into the Windows program. */
#define CARRIED_ROOTS "roots.pem"
#define MAX_ISSUER 256

static void free_roots(void *roots)
{
    sk_X509_pop_free(roots, X509_free);
}

/* Returns the built-in roots. They are parsed only once, since that takes longer than a
 * handshake. */
static STACK_OF(X509) * carried_roots(dl_net *net)
{
    if (net->carried_roots) {
        return net->carried_roots;
    }
    STACK_OF(X509) *roots = sk_X509_new_null();
    net->carried_roots = roots;
    dl_defer(net->arena, free_roots, roots);
    const char *text = dl_embedded_text(CARRIED_ROOTS);
    if (text) {
        BIO *input = BIO_new_mem_buf(text, -1);
        for (X509 *root; (root = PEM_read_bio_X509(input, NULL, NULL, NULL));) {
            sk_X509_push(roots, root);
        }
        BIO_free(input);
        ERR_clear_error(); /* reaching the end of the text queues an error */
    }
    return roots;
}

static const char *issuer_of(dl_arena *arena, const X509 *certificate)
{
    char name[MAX_ISSUER] = "";
    BIO *text = BIO_new(BIO_s_mem());
    X509_NAME_print_ex(text, X509_get_issuer_name(certificate), 0,
                       XN_FLAG_SEP_CPLUS_SPC | ASN1_STRFLGS_UTF8_CONVERT);
    BIO_read(text, name, sizeof name - 1);
    BIO_free(text);
    return dl_printable(arena, name);
}

/* Runs OpenSSL's own verification, and notes the issuer at the top of the chain, which is the one
 * that must be trusted. */
static int verify_chain(X509_STORE_CTX *check, void *user)
{
    const dl_net *net = user;
    int verdict = X509_verify_cert(check);
    const SSL *ssl = X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx());
    const dl_transfer *opener = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    const STACK_OF(X509) *chain = X509_STORE_CTX_get0_chain(check);
    int length = sk_X509_num(chain);
    /* Check that `opener` still exists: a connection can outlive it, and handshake again. */
    DL_EACH (transfer, &net->transfers) {
        if (*transfer == opener && length > 0) {
            (*transfer)->issuer = issuer_of((*transfer)->arena, sk_X509_value(chain, length - 1));
        }
    }
    return verdict;
}

static CURLcode prepare_context(CURL *easy, void *context, void *user)
{
    (void)easy;
    dl_transfer *transfer = user;
    SSL_CTX_set_app_data(context, transfer);
    SSL_CTX_set_cert_verify_callback(context, verify_chain, transfer->net);
    /* Add the built-in roots: Windows downloads most of its own only when its programs need
     * them. */
    if (transfer->trusts_system) {
        const STACK_OF(X509) *roots = carried_roots(transfer->net);
        for (int i = 0; i < sk_X509_num(roots); i++) {
            X509_STORE_add_cert(SSL_CTX_get_cert_store(context), sk_X509_value(roots, i));
        }
    }
    return CURLE_OK;
}

void net_tls_apply(dl_transfer *transfer)
{
    /* A distribution's libcurl may use another TLS library, whose context is not an SSL_CTX. */
    const char *library = curl_version_info(CURLVERSION_NOW)->ssl_version;
    transfer->issuer = NULL;
    if (library && dl_starts(library, "OpenSSL/")) {
        curl_easy_setopt(transfer->easy, CURLOPT_SSL_CTX_FUNCTION, prepare_context);
        curl_easy_setopt(transfer->easy, CURLOPT_SSL_CTX_DATA, transfer);
    }
}
