// The hospital's identity provider for the console's tests: the oidc-provider package on loopback,
// with a login page, SMART's launch context, and /control, by which a test sets the scene.

import { createSign, generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import { json, text } from "node:stream/consumers";
import Provider from "oidc-provider";

const [redirectUri, , port] = process.argv.slice(2);
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
// `forged` claims replace those of the ID token, which is then signed again with the true key.
const scene = {
  users: {},
  launches: {},
  forged: null,
  down: false,
  authorisations: [],
  granted: {},
};
const contextOfCode = new Map();

const client = (id, more) => ({ client_id: id, redirect_uris: [redirectUri], ...more });
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    client("workup", { client_secret: "for-tests" }),
    client("workup-in-chart", { token_endpoint_auth_method: "none" }),
  ],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["for-tests"] },
  claims: { openid: ["sub"], profile: ["name", "groups"], fhirUser: ["fhirUser"] },
  conformIdTokenClaims: false,
  extraParams: ["launch", "aud"],
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  clientBasedCORS: () => false,
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...scene.users[sub] }) }),
  // A hospital's own applications ask for no consent.
  async loadExistingGrant({ oidc }) {
    const grant = new provider.Grant({
      clientId: oidc.client.clientId,
      accountId: oidc.session.accountId,
    });
    grant.addOIDCScope(oidc.params.scope);
    await grant.save();
    return grant;
  },
});

provider.on("authorization.success", ({ oidc }, { code }) =>
  contextOfCode.set(code, scene.launches[oidc.params.launch]),
);

provider.use(async (ctx, next) => {
  if (ctx.path === "/readyz") return (ctx.body = "ready");
  if (ctx.path === "/control") return (ctx.body = Object.assign(scene, await json(ctx.req)));
  if (scene.down) return (ctx.status = 503);
  if (ctx.path.startsWith("/interaction/")) return logIn(ctx);
  if (ctx.path === "/auth") scene.authorisations.push(ctx.query);
  await next();
  if (ctx.path !== "/token" || ctx.status !== 200) return;
  Object.assign(ctx.body, contextOfCode.get(ctx.oidc.params.code));
  scene.granted[ctx.body.access_token] = ctx.body.patient;
  if (scene.forged) ctx.body.id_token = forge(ctx.body.id_token);
});

async function logIn(ctx) {
  if (ctx.method === "GET") {
    ctx.type = "html";
    ctx.body = `<link rel="icon" href="data:,"><form method="post"><input name="user" aria-label="User">
      <button>Log in</button><button name="deny" value="yes">Deny</button></form>`;
    return;
  }
  const form = new URLSearchParams(await text(ctx.req));
  const result = form.has("deny")
    ? { error: "access_denied" }
    : { login: { accountId: form.get("user") } };
  ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, result));
}

function forge(token) {
  const [header, payload] = token.split(".");
  const { signature, ...changes } = scene.forged;
  const claims = { ...JSON.parse(Buffer.from(payload, "base64url")), ...changes };
  const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
  return `${signed}.${signature ?? createSign("sha256").update(signed).sign(privateKey, "base64url")}`;
}

createServer(provider.callback()).listen(Number(port), "127.0.0.1");
