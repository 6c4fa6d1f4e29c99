// Asks before an action, and reports what came of it: in the dialog, or if that has been closed, in a
// notice that stays on every page until it is dismissed.

import { html } from "./dom.js";

const dialog = document.querySelector("dialog");
const reports = document.querySelector("#reports");

export const closeDialog = () => dialog.close();

// ask opens the dialog, which stays open until act has succeeded or the reader has closed it.
export function ask({ verb, subject, text, fields, danger }, act) {
  const status = html("p", { role: "status" });
  const confirm = html("button", { id: "confirm", class: danger ? "danger" : "primary" }, verb);
  const cancel = html("button", { id: "cancel", type: "button", autofocus: true, onclick: closeDialog }, "Cancel");
  const form = html("form", {}, html("h2", {}, `${verb} ${subject}?`), html("p", {}, text), fields, status, html("div", { class: "buttons" }, cancel, confirm));
  const isOpen = () => dialog.open && form.isConnected;
  form.onsubmit = async (event) => {
    event.preventDefault();
    [confirm.disabled, cancel.textContent, status.className, status.textContent] = [true, "Close", "muted", "Working…"];
    const report = html("p", { class: "notice working" }, `${verb} ${subject}: working…`);
    reports.append(report);
    const failure = await act().then(() => null, describe);
    if (failure && !isOpen()) {
      report.className = "notice bad";
      report.replaceChildren(html("span", {}, `${verb} ${subject}: ${failure}`), html("button", { onclick: () => report.remove() }, "Dismiss"));
      return;
    }
    report.remove();
    if (failure) [confirm.disabled, status.className, status.textContent] = [false, "notice bad", failure];
    else if (isOpen()) closeDialog();
  };
  dialog.replaceChildren(form);
  dialog.showModal();
}

// Without an answer from nimbus, there is no telling whether it has acted.
const describe = ({ status, message }) => (status && status !== 503 ? message : `${message}\nCheck whether it took effect before you try again.`);
