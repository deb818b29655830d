'use strict';

const vscode = require('vscode');
const { LanguageClient } = require('vscode-languageclient/node');

// The last two of Fortran's are those of the Modern Fortran extension.
const LANGUAGES = ['cuda-fortran', 'fortran', 'fortran-fixed', 'FortranFreeForm', 'FortranFixedForm', 'c', 'cpp'];

/** @type {LanguageClient | undefined} */
let client;

/** @param {vscode.LogOutputChannel} outputChannel */
async function restart(outputChannel) {
  await deactivate();
  if (!vscode.workspace.isTrusted) return;
  const settings = () => vscode.workspace.getConfiguration('fortlift');
  const command = settings().get('path', 'fortlift');
  client = new LanguageClient('fortlift', 'fortlift', { command, args: ['--lsp'] }, {
    documentSelector: LANGUAGES.flatMap((language) => ['file', 'untitled'].map((scheme) => ({ language, scheme }))),
    initializationOptions: settings,
    synchronize: { configurationSection: 'fortlift' },
    outputChannel,
  });
  await client.start().catch(() => {
    vscode.window.showErrorMessage(
      `\`${command} --lsp\` did not start. Put fortlift on your PATH or set fortlift.path; \`fortlift --doctor\` checks the rest.`,
    );
  });
}

/**
 * Copies the templates into `.vscode`. Where the user has such a file already, shows ours to merge by hand.
 * @param {vscode.Uri} extension
 */
async function addSettings(extension) {
  const { fs, workspaceFolders = [] } = vscode.workspace;
  const folder = workspaceFolders.length > 1 ? await vscode.window.showWorkspaceFolderPick() : workspaceFolders[0];
  if (!folder) {
    vscode.window.showWarningMessage('Open a folder to hold the settings.');
    return;
  }
  for (const name of ['tasks.json', 'launch.json']) {
    const ours = vscode.Uri.joinPath(extension, 'templates', name);
    const theirs = vscode.Uri.joinPath(folder.uri, '.vscode', name);
    if (await fs.stat(theirs).then(() => true, () => false)) {
      await vscode.commands.executeCommand('vscode.diff', ours, theirs, `fortlift's ${name}, and yours`, { preview: false });
    } else {
      await fs.writeFile(theirs, await fs.readFile(ours));
      await vscode.window.showTextDocument(theirs, { preview: false });
    }
  }
}

/** @param {vscode.ExtensionContext} context */
async function activate(context) {
  const log = vscode.window.createOutputChannel('fortlift', { log: true });
  context.subscriptions.push(
    log,
    vscode.commands.registerCommand('fortlift.addSettings', () => addSettings(context.extensionUri)),
    vscode.commands.registerCommand('fortlift.restart', () => restart(log)),
    vscode.workspace.onDidGrantWorkspaceTrust(() => restart(log)),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration('fortlift.path') && restart(log)),
  );
  await restart(log);
}

async function deactivate() {
  if (client?.isRunning()) await client.stop();
  client = undefined;
}

module.exports = { activate, deactivate };
