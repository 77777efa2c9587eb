import { html } from "../core/html.js";
import { news } from "../core/news.js";
import { useStore } from "../core/store.js";
import { Message } from "./message.js";

export function News() {
  const latest = useStore(news);
  const dismiss = () => news.set(null);
  const toast = ({ text, link, tone, notes }) => html`
    <div class="toast ${tone}">
      <div>${[text, ...notes].map((line) => html`<p><${Message} text=${line} /></p>`)}</div>
      ${link && html`<a href=${link[1]} onClick=${dismiss}>${link[0]}</a>`}
      <button type="button" class="small quiet" onClick=${dismiss}>Dismiss</button>
    </div>
  `;
  return html`<div class="news" role="status">${latest && toast(latest)}</div>`;
}
