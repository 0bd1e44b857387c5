from unfold.sites import UnfoldAdminSite

site = UnfoldAdminSite()
