// Paths are relative, so that the page also works under a proxy's prefix.

export async function get(view, query = {}) {
  const response = await fetch(`api/${view}?${new URLSearchParams(query)}`, {
    signal: AbortSignal.timeout(60000),
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}
