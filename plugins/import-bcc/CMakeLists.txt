profcore_plugin(import-bcc LINK importing)
