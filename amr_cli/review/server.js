// Asking the server, and playing what it sends.

const SAVE_MILLISECONDS = 15000;
const player = new Audio();
let playing = null;

export const byId = (id) => document.getElementById(id);

export async function call(name, fields = {}, method = "GET") {
  const signal = method === "POST" ? AbortSignal.timeout(SAVE_MILLISECONDS) : null;
  const response = await fetch(`${name}?${new URLSearchParams(fields)}`, { method, signal })
    .catch(() => Promise.reject(new Error("amr review has stopped or does not answer; start it again")));
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** The recordings, the query to begin with, and how many times slower the audio is heard. */
export const opening = await (await call("start")).json();

export const sentence = (text) => (text && !/[.…]$/.test(text) ? `${text}.` : text);

export function clock(seconds) {
  const decimals = opening.slow > 1 ? 3 : 1;
  const rounded = Math.round(seconds * 10 ** decimals) * 10 ** (3 - decimals);
  const time = new Date(rounded).toISOString().slice(14, 20 + decimals);
  return seconds < 3600 ? time.replace(/^0/, "") : `${Math.floor(seconds / 3600)}:${time}`;
}

export const isPlaying = (owner) => playing?.owner === owner;

export function stop() {
  player.pause();
  playing?.show(null);
  playing = null;
}

/** Calls `show` with each time that is reached, and with null at the end. `next` follows on. */
export async function play(owner, span, show, next = stop) {
  stop();
  const turn = (playing = { owner, show });
  const sound = await (await call("sound", span)).blob();
  if (playing !== turn) return;
  URL.revokeObjectURL(player.src);
  Object.assign(player, { src: URL.createObjectURL(sound), onended: next });
  // A key that moves on at once interrupts it, which is no fault.
  await player.play().catch((error) => error.name === "AbortError" || Promise.reject(error));
  const follow = () => {
    if (playing !== turn) return;
    show(span.start + player.currentTime / opening.files[span.file].playingSlow);
    requestAnimationFrame(follow);
  };
  follow();
}
