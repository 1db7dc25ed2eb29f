// Calling the API.

import { find } from "./page.js";

export async function call(path, body) {
  const key = sessionStorage.getItem("key");
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(key && { "X-API-Key": key }) },
    body: body && JSON.stringify(body),
  });
  find("#key-form").hidden = response.status !== 401;
  const answer = await response.json();
  if (!response.ok) throw new Error(typeof answer.detail === "string" ? answer.detail : response.statusText);
  return answer;
}
